"""Submitting, finding and reading one model's batches, so that none is ever sent twice."""

import asyncio
import json
import time
from collections.abc import Awaitable, Iterable
from dataclasses import replace
from typing import TypeVar

from pancasila.backends.apis.client import (
    MALFORMED,
    CallError,
    Json,
    api_of,
    open_client,
    without_key,
)
from pancasila.backends.apis.replies import make_reply, reply_in_error
from pancasila.backends.batches import Ended, Sought, Undecided, batch_api
from pancasila.jobs.asking.batch_ledger import Intent, Ledger, Line
from pancasila.models.model import Model, canonical_json
from pancasila.request import Failure, Outcome, Request

LISTED_WITHIN_S = 30
"""A submission that its provider does not list this long after the last sign of it never came."""
_HEARTBEAT_S, _TIMEOUT_S = 3, 900

_Result = TypeVar("_Result")


class NeverArrived(Exception):
    pass


class BatchCalls:
    def __init__(self, model: Model, ledger: Ledger) -> None:
        self._model, self._ledger, self._key = model, ledger, model.provider.key()
        self._client = open_client(model.provider, self._key)
        self._api = batch_api(model.provider, self._client)
        self._wire = api_of(model.provider)
        self.most_lines = self._api.most_lines

    def fitting(self, lines: Iterable[tuple[Request, Line]]) -> dict[str, Line]:
        """As many of the first as one batch may hold."""
        taken: dict[str, Line] = {}
        size = 0
        for request, line in lines:
            size += len(json.dumps(self._line(request, line))) + 2
            if taken and (len(taken) >= self.most_lines or size > self._api.most_bytes):
                break
            taken[request.key] = line
        return taken

    async def submit(self, intent: Intent) -> None:
        """Raises CallError only if no batch can exist. After a lost answer, `find` tells."""
        lines = [self._line(request, intent.lines[request.key]) for request in intent.requests]
        heartbeat = asyncio.create_task(self._keep_claim(intent))
        try:
            uploaded = await _answered(self._api.upload(lines))
            try:
                batch_id = await _answered(self._api.create(intent.tag, self._model.id, uploaded))
            except CallError as error:
                status = error.status or 0
                if not error.sent or status == 501 or (400 <= status < 500 and status != 408):
                    raise
            else:
                self._ledger.record_id(intent, batch_id)
        finally:
            heartbeat.cancel()

    async def find(self, intent: Intent) -> str | None:
        """Its id; None while it cannot be told. Raises NeverArrived once it is ruled out."""
        if batch_id := self._ledger.id_of(intent):
            return batch_id
        overdue = time.time() > self._ledger.last_sending(intent) + LISTED_WITHIN_S
        sought = Sought(intent.tag, intent.lines, intent.created, set(self._ledger.known_ids()))
        try:
            batch_id = await _answered(self._api.find(sought))
        except Undecided:
            return None
        if batch_id:
            self._ledger.record_id(intent, batch_id)
        elif overdue and not self._ledger.id_of(intent):
            raise NeverArrived
        return batch_id

    async def ended(self, intent: Intent) -> Ended | None:
        batch_id = await self.find(intent)
        return await _answered(self._api.ended(batch_id)) if batch_id else None

    async def cancel(self, batch_id: str) -> None:
        await _answered(self._api.cancel(batch_id))

    def outcome(self, request: Request, line: Line, ended: Ended) -> Outcome:
        result = ended.results.get(request.key, CallError(ended.reason))
        body = self._wire.body(request, line.refused)
        try:
            if isinstance(result, CallError):
                raise result
            reply = make_reply(request, self._wire.parse(result), body, line.refused, self._key)
        except CallError as error:
            if not (refusal := reply_in_error(request, error, body, line.refused, self._key)):
                billed = not isinstance(result, CallError)
                return Failure(
                    request.key, f"in its batch: {self.words(error)}", maybe_billed=billed
                )
            reply = refusal
        except MALFORMED as error:
            return Failure(request.key, f"malformed in its batch: {error!r}", maybe_billed=True)
        return replace(reply, sent=canonical_json(json.loads(reply.sent) | {"batch": True}))

    def words(self, error: Exception) -> str:
        return without_key(str(error), self._key)

    async def close(self) -> None:
        await self._client.close()

    def _line(self, request: Request, line: Line) -> Json:
        return self._api.line(request.key, self._wire.body(request, line.refused))

    async def _keep_claim(self, intent: Intent) -> None:
        """So that no other command rules out a submission that is still on its way."""
        while True:
            self._ledger.still_sending(intent)
            await asyncio.sleep(_HEARTBEAT_S)


async def _answered(call: Awaitable[_Result]) -> _Result:
    try:
        return await asyncio.wait_for(call, _TIMEOUT_S)
    except TimeoutError:
        raise CallError(f"no response in {_TIMEOUT_S} s") from None
    except Undecided:
        raise
    except Exception as error:  # the SDKs' downloads raise their transports' errors unwrapped
        if isinstance(error, CallError):
            raise
        raise CallError(f"no usable response ({type(error).__name__}: {error})") from None

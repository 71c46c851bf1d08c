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
    without_key,
)
from pancasila.backends.apis.connect import open_client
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
    """A submission that did not reach its provider, and so may be sent again."""


class BatchCalls:
    """Makes one model's calls to its provider's batch API, and keeps the ledger true."""

    def __init__(self, model: Model, ledger: Ledger) -> None:
        self._model, self._ledger, self._key = model, ledger, model.provider.key()
        self._client = open_client(model.provider, self._key)
        self._api = batch_api(model.provider, self._client)
        self._wire = api_of(model.provider)
        self.most_lines = self._api.most_lines

    def fill_one_batch(self, lines: Iterable[tuple[Request, Line]]) -> dict[str, Line]:
        """Take as many of the first lines as one batch may hold, and return them by key."""
        taken: dict[str, Line] = {}
        size = 0
        for request, line in lines:
            size += len(json.dumps(self._line(request, line))) + 2
            if taken and (len(taken) >= self.most_lines or size > self._api.most_bytes):
                break
            taken[request.key] = line
        return taken

    async def submit(self, intent: Intent) -> None:
        """Send the batch. Raises CallError only if none can exist; else `find` will tell."""
        lines = [self._line(request, intent.lines[request.key]) for request in intent.requests]
        heartbeat = asyncio.create_task(self._signal_sending(intent))
        try:
            uploaded = await _with_timeout(self._api.upload(lines))
            try:
                batch_id = await _with_timeout(
                    self._api.create(intent.tag, self._model.id, uploaded)
                )
            except CallError as error:
                status = error.status or 0
                if not error.sent or status == 501 or (400 <= status < 500 and status != 408):
                    raise
            else:
                self._ledger.record_id(intent, batch_id)
        finally:
            heartbeat.cancel()

    async def find(self, intent: Intent) -> str | None:
        """The provider's id of the batch, or None while unknown. May raise NeverArrived."""
        if batch_id := self._ledger.id_of(intent):
            return batch_id
        overdue = time.time() > self._ledger.last_sending(intent) + LISTED_WITHIN_S
        sought = Sought(intent.tag, intent.lines, intent.created, set(self._ledger.known_ids()))
        try:
            batch_id = await _with_timeout(self._api.find(sought))
        except Undecided:
            return None
        if batch_id:
            self._ledger.record_id(intent, batch_id)
        elif overdue and not self._ledger.id_of(intent):
            raise NeverArrived
        return batch_id

    async def ended(self, intent: Intent) -> Ended | None:
        """The batch's results, or None while it is running or cannot be identified."""
        if not (batch_id := await self.find(intent)):
            return None
        ended = await _with_timeout(self._api.ended(batch_id, len(intent.lines)))
        if ended and ended.lines.broken:  # the download may have broken it
            return await _with_timeout(self._api.ended(batch_id, len(intent.lines)))
        return ended

    async def cancel(self, batch_id: str) -> None:
        await _with_timeout(self._api.cancel(batch_id))

    def outcome(self, request: Request, line: Line, ended: Ended) -> Outcome:
        """The reply or the failure that an ended batch holds for this request."""
        if (result := ended.lines.results.get(request.key)) is None:
            broken = bool(ended.lines.broken)
            cause = f"{ended.reason}, and its result is unreadable" if broken else ended.reason
            reason = f"in its batch: {without_key(cause, self._key)}"
            return Failure(request.key, reason, maybe_billed=broken)
        body = self._wire.body(request, line.refused)
        try:
            if isinstance(result, CallError):
                raise result
            reply = make_reply(request, self._wire.parse(result), body, line.refused, self._key)
        except CallError as error:
            if not (refusal := reply_in_error(request, error, body, line.refused, self._key)):
                billed = not isinstance(result, CallError)
                return Failure(
                    request.key, f"in its batch: {self.describe(error)}", maybe_billed=billed
                )
            reply = refusal
        except MALFORMED as error:
            return Failure(request.key, f"malformed in its batch: {error!r}", maybe_billed=True)
        return replace(reply, sent=canonical_json(json.loads(reply.sent) | {"batch": True}))

    def describe(self, error: Exception) -> str:
        """The error as it may be shown, without the API key."""
        return without_key(str(error), self._key)

    async def close(self) -> None:
        await self._client.close()

    def _line(self, request: Request, line: Line) -> Json:
        return self._api.line(request.key, self._wire.body(request, line.refused))

    async def _signal_sending(self, intent: Intent) -> None:
        """Keep saying that the submission is on its way, so that no other command rules it out."""
        while True:
            self._ledger.still_sending(intent)
            await asyncio.sleep(_HEARTBEAT_S)


async def _with_timeout(call: Awaitable[_Result]) -> _Result:
    """Await a call to the batch API. A timeout or any other failure raises CallError."""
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

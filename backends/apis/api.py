"""A backend over any API's client: limits, retries and adapting to refusals, written once."""

import asyncio
import logging
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Sequence
from typing import Any

import tenacity

from pancasila.backends.apis.client import (
    MALFORMED,
    CallError,
    Client,
    Json,
    Setting,
    api_of,
    without_key,
)
from pancasila.backends.apis.faults import Fault, classify, retry_after
from pancasila.backends.apis.learned import remember
from pancasila.backends.apis.limit_headers import Unit
from pancasila.backends.apis.limits import Limit, Throttle
from pancasila.backends.apis.outage import Outage
from pancasila.backends.apis.quotes import without_quotes
from pancasila.backends.apis.refusals import Refusals, Trials
from pancasila.backends.apis.replies import make_reply, reply_in_error
from pancasila.models.model import Model
from pancasila.request import Failure, Outcome, Reply, Request

log = logging.getLogger(__name__)

ATTEMPTS = 6
"""How often a request is tried while the server fails at it, and answers others."""
FAILURES_IN_A_ROW = 30
FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.4, 8
_OUTAGE_WORTH_A_WARNING_S = 5
_BACKOFF = tenacity.wait_exponential(FIRST_PAUSE_S, _LONGEST_PAUSE_S) + tenacity.wait_random(0, 0.2)
_PASSING = Fault.THROTTLED, Fault.SERVER, Fault.LOST


class ApiBackend:
    """Asks one model, within its limits, and retries the calls that cost nothing.

    A call whose answer was lost may have been billed. It is handed back as a Failure to `resend`,
    so that the job counts its cost first.
    """

    def __init__(
        self,
        model: Model,
        client: Client,
        provider_limit: Limit,
        *,
        key: str | None = None,
    ) -> None:
        self.may_send = asyncio.Event()
        self.may_send.set()
        self._model, self._client, self._key = model, client, key
        self._api = api_of(model.provider)
        self.throttle, self._outage = Throttle(model, provider_limit), Outage()
        self._refusals: defaultdict[object, Refusals] = defaultdict(Refusals)
        """By temperature, since a model may refuse 0 and take 1."""
        self._stopped: str | None = None
        self._unfinished: set[asyncio.Task[Any]] = set()
        self._in_flight: set[str] = set()
        self._lost_calls: Counter[str] = Counter()
        self._failures_in_a_row = 0
        self._warned = False

    async def answer(self, requests: Sequence[Request]) -> AsyncIterator[Outcome]:
        """Start a call for each request, and yield each outcome as it comes."""
        if not self._unfinished:
            self._outage.forget_if_stale()
        finished: asyncio.Queue[asyncio.Task[Outcome]] = asyncio.Queue()
        for request in requests:
            task = asyncio.create_task(self._outcome(request), name=request.key)
            task.add_done_callback(finished.put_nowait)
            self._unfinished.add(task)
        for _ in requests:
            self._unfinished.discard(task := await finished.get())
            if not self._unfinished:
                remember(self._model, self.throttle.allowance)
            if task.cancelled():
                yield Failure(task.get_name(), self._stopped or "interrupted", fatal=True)
            else:
                yield task.result()

    def stop(self, reason: str) -> None:
        """Send nothing more. Calls in flight are paid for, so they may finish."""
        self._stopped = self._stopped or reason
        for task in self._unfinished:
            if task.get_name() not in self._in_flight and task is not asyncio.current_task():
                task.cancel()

    async def _outcome(self, request: Request) -> Outcome:
        """Get one request answered, with retries, or say why it was not."""
        if lost := self._lost_calls.get(request.key):
            await asyncio.sleep(min(FIRST_PAUSE_S * 2 ** (lost - 1), _LONGEST_PAUSE_S))
        try:
            try:
                return await self._attempt(request)
            except CallError as error:
                return await self._retry(request, error)
        except CallError as error:
            return self._failure(request, error)

    async def _retry(self, request: Request, first: CallError) -> Reply:
        """Try again after a first failure. Setting tenacity up would cost each call a tenth."""
        strikes, answers = 0, self._outage.answers

        def worth_retrying(error: BaseException) -> bool:
            nonlocal strikes, answers
            if not isinstance(error, CallError) or self._stopped:
                return False
            fault = classify(error, self._model.provider)
            if fault is Fault.SERVER:
                strikes += self._outage.answers > answers or not self._outage.explains(error)
            answers = self._outage.answers
            return fault in (Fault.THROTTLED, Fault.SERVER) and strikes < ATTEMPTS

        async for attempt in tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception(worth_retrying), wait=_wait, reraise=True
        ):
            with attempt:
                if attempt.retry_state.attempt_number == 1:
                    raise first
                return await self._attempt(request)
        raise first

    async def _attempt(self, request: Request) -> Reply:
        """Wait for the rate limits, then make one call and learn from how it went."""
        if self._stopped:
            raise asyncio.CancelledError
        throttle, estimate = self.throttle, request.estimated_input_tokens
        tokens = estimate + request.max_tokens
        started = throttle.charge(tokens) if request.is_probe else await throttle.acquire(tokens)
        try:
            reply = await self._send_adapting(request)
            throttle.note_answer(started, (reply.input_tokens or estimate) - estimate)
        except CallError as error:
            self._note_failure(request, error, started)
            raise
        finally:
            if not request.is_probe:
                throttle.release()
        self._outage.note_answer()
        self._failures_in_a_row = 0
        self._warned = False
        return reply

    async def _send_adapting(self, request: Request) -> Reply:
        """Send the request, without any setting whose absence turns a rejection into an answer."""
        known = self._refusals[request.sampling_temperature]
        refused, trials = known.refused, None
        while True:
            await self.may_send.wait()
            body = self._api.body(request, refused)
            try:
                reply = await self._send(request, body, refused)
                known.adopt(refused)
                return reply
            except CallError as error:
                if declined := reply_in_error(request, error, body, refused, self._key):
                    return declined
                if classify(error, self._model.provider) is not Fault.REJECTED or self._stopped:
                    raise
                trials = trials or Trials(request, refused)
                if not trials.advance(error, known.accepted):
                    raise
                refused = trials.refused

    async def _send(self, request: Request, body: Json, refused: frozenset[Setting]) -> Reply:
        """Make one HTTP call and read its reply. Any failure raises CallError."""
        model = self._model
        timeout_s = model.timeout_s or model.provider.timeout_s or 60 + request.max_tokens / 15
        self._in_flight.add(request.key)
        try:
            async with asyncio.timeout(timeout_s):
                response = await self._client.send(model.id, body)
            reply = make_reply(request, self._api.parse(response.json), body, refused, self._key)
        except CallError as error:
            raise without_quotes(error, request) from None
        except TimeoutError:
            raise CallError(f"no response in {timeout_s:.0f} s") from None
        except MALFORMED as error:
            raise CallError(f"malformed response ({type(error).__name__}: {error})") from None
        finally:
            self._in_flight.discard(request.key)
        if model.provider.limit_headers:
            self.throttle.allowance.read(response.headers, _costs(request, reply))
        return reply

    def _note_failure(self, request: Request, error: CallError, started: float) -> None:
        """Slow down after a 429 or a server error, and stop if they have lasted too long."""
        if (fault := classify(error, self._model.provider)) not in _PASSING:
            return
        outage, throttled = self._outage, fault is Fault.THROTTLED
        outage.note_failure(request.key, error)
        reason = without_key(str(error), self._key)
        if outage.is_hopeless(throttled):
            self.stop(f"its calls failed for {outage.seconds:.0f} s, the last with: {reason}")
        elif throttled:
            self.throttle.allowance.note_429(started)
            self.throttle.pause(retry_after(error) or 0)
        else:
            self.throttle.gap_s = outage.probe_gap_s
            if outage.seconds > _OUTAGE_WORTH_A_WARNING_S and not self._warned:
                self._warned = True
                log.warning("%s is not answering; waiting for it (%s)", self._model.name, reason)

    def _failure(self, request: Request, error: CallError) -> Failure:
        """The Failure for a request that is given up. A fatal error also stops the model."""
        fault, reason = classify(error, self._model.provider), without_key(str(error), self._key)
        if lost := fault is Fault.LOST:
            self._lost_calls[request.key] += 1
        self._failures_in_a_row += fault not in _PASSING
        if fault is Fault.FATAL:
            self.stop(reason)
        elif self._failures_in_a_row >= FAILURES_IN_A_ROW:
            self.stop(f"its calls keep failing, the last with: {reason}")
        return Failure(
            request.key,
            self._stopped or reason,
            fatal=bool(self._stopped),
            maybe_billed=lost,
            resend=lost,
            rejected=fault is Fault.REJECTED,
        )


def _costs(request: Request, reply: Reply) -> dict[Unit, int]:
    """What a call takes from each kind of limit. One on all tokens is charged the whole cap."""
    given = reply.input_tokens or request.estimated_input_tokens
    return {
        "requests": 1,
        "tokens": given + request.max_tokens,
        "input-tokens": given,
        "output-tokens": reply.output_tokens or request.max_tokens,
    }


def _wait(state: tenacity.RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    asked = retry_after(error) if isinstance(error, CallError) else None
    return _BACKOFF(state) if asked is None else max(asked, _BACKOFF(state) / 4)

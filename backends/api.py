"""A backend over any API's client: limits, retries and adapting to refusals, written once."""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from typing import Any

import tenacity

from pancasila.backends.client import CallError, Client, Completion, Setting, without_key
from pancasila.backends.faults import Fault, classify, refused_settings, retry_after
from pancasila.backends.limits import Limit, Throttle
from pancasila.model import Model, canonical_json
from pancasila.request import Failure, Outcome, Reply, Request

ATTEMPTS = 6
ATTEMPTS_WHEN_THROTTLED = 12
FAILURES_IN_A_ROW = 30
GIVE_UP_AFTER_S = 600
_PAUSE_BEFORE_RESEND_S = 1
_BACKOFF = tenacity.wait_exponential(multiplier=0.4, max=30) + tenacity.wait_random(0, 0.2)
_DEPARTURES: dict[Setting, str] = {
    "cap_field": "token cap sent under its other name",
    "temperature": "temperature refused",
    "logprobs": "log-probabilities refused",
    "schema": "JSON schema refused",
    "thinking": "thinking switch refused",
}


class ApiBackend:
    """Asks one model. `retry_lost` is off under a budget, which must count each such call."""

    def __init__(
        self,
        model: Model,
        client: Client,
        provider_limit: Limit,
        *,
        key: str | None = None,
        retry_lost: bool = True,
    ) -> None:
        self.may_send = asyncio.Event()
        self.may_send.set()
        self._model, self._client, self._key = model, client, key
        self._throttle = Throttle(model, provider_limit)
        self._retried = {Fault.THROTTLED, Fault.SERVER} | ({Fault.LOST} if retry_lost else set())
        self._refused: frozenset[Setting] = frozenset()
        self._stopped: str | None = None
        self._not_in_flight: set[asyncio.Task[Any] | None] = set()
        self._failures_in_a_row = 0.0
        self._failing_since: float | None = None

    async def answer(self, requests: Sequence[Request]) -> AsyncIterator[Outcome]:
        tasks = [asyncio.create_task(self._outcome(request)) for request in requests]
        for outcome in asyncio.as_completed(tasks):
            yield await outcome

    def stop(self, reason: str) -> None:
        """Send nothing more. Calls in flight are paid for, so they may finish."""
        self._stopped = self._stopped or reason
        for task in self._not_in_flight - {asyncio.current_task()}:
            if task:
                task.cancel()

    async def _outcome(self, request: Request) -> Outcome:
        self._not_in_flight.add(task := asyncio.current_task())
        try:
            try:
                reply = await self._attempt(request)
            except CallError as error:
                reply = await self._retry(request, error)
        except CallError as error:
            return self._failure(request, error)
        except asyncio.CancelledError:
            if self._stopped is None:
                raise
            return Failure(request.key, self._stopped, fatal=True)
        finally:
            self._not_in_flight.discard(task)
        self._failures_in_a_row, self._failing_since = 0, None
        return reply

    async def _retry(self, request: Request, first: CallError) -> Reply:
        """Entered only after a failure: setting tenacity up costs a tenth of a call."""
        async for attempt in tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception(self._worth_retrying),
            stop=_out_of_attempts,
            wait=_wait,
            reraise=True,
        ):
            with attempt:
                if attempt.retry_state.attempt_number == 1:
                    raise first
                return await self._attempt(request)
        raise first

    def _worth_retrying(self, error: BaseException) -> bool:
        if not isinstance(error, CallError) or self._stopped:
            return False
        return (
            not self._failed_for_long() and classify(error, self._model.provider) in self._retried
        )

    async def _attempt(self, request: Request) -> Reply:
        if self._stopped:
            raise asyncio.CancelledError
        await self._throttle.acquire(request.estimated_input_tokens + request.max_tokens)
        miscounted = 0
        try:
            await self.may_send.wait()
            refused = self._refused
            settings = self._client.settings(request, refused)
            completion = await self._send(request, settings)
            if completion.input_tokens:
                miscounted = completion.input_tokens - request.estimated_input_tokens
            return _reply(request, completion, settings, refused)
        except CallError as error:
            fault = classify(error, self._model.provider)
            if fault is Fault.THROTTLED:
                self._throttle.slow_down(retry_after(error) or 0)
            if fault in (Fault.BLOCKED, Fault.CAP_TOO_SMALL):
                return _reply(request, self._refusal(error, fault), settings, refused)
            if fault is not Fault.REJECTED or not self._adapt(request, error, refused):
                raise
        finally:
            self._throttle.release(miscounted)
        return await self._attempt(request)

    async def _send(self, request: Request, settings: dict[str, Any]) -> Completion:
        model = self._model
        timeout_s = model.timeout_s or model.provider.timeout_s or 60 + request.max_tokens / 15
        self._not_in_flight.discard(task := asyncio.current_task())
        try:
            async with asyncio.timeout(timeout_s):
                return await self._client.complete(request, settings)
        except TimeoutError:
            raise CallError(f"no response in {timeout_s:.0f} s") from None
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise CallError(f"malformed response ({type(error).__name__}: {error})") from None
        finally:
            self._not_in_flight.add(task)

    def _adapt(self, request: Request, error: CallError, refused: frozenset[Setting]) -> bool:
        """Do without a setting that this error names, if it was sent."""
        sent = self._client.settings(request, refused)
        for setting in refused_settings(error):
            if self._client.settings(request, refused | {setting}) != sent:
                self._refused |= {setting}
                return True
        return False

    def _refusal(self, error: CallError, fault: Fault) -> Completion:
        reason = without_key(str(error), self._key)
        return Completion("", "blocked" if fault is Fault.BLOCKED else "length", reason)

    def _failed_for_long(self) -> bool:
        """A 429 that never clears may be a quota in words that we do not know."""
        self._failing_since = self._failing_since or time.monotonic()
        return time.monotonic() - self._failing_since > GIVE_UP_AFTER_S

    def _failure(self, request: Request, error: CallError) -> Failure:
        fault, reason = classify(error, self._model.provider), without_key(str(error), self._key)
        lost = fault is Fault.LOST
        if resend := lost and fault not in self._retried:
            self._throttle.pause(_PAUSE_BEFORE_RESEND_S)
        self._failures_in_a_row += 1 / ATTEMPTS if resend else 1  # it was one attempt, not all
        if fault is Fault.FATAL:
            self.stop(reason)
        elif self._failures_in_a_row >= FAILURES_IN_A_ROW or self._failed_for_long():
            self.stop(f"its calls keep failing, the last with: {reason}")
        stopped = self._stopped
        return Failure(
            request.key, stopped or reason, fatal=bool(stopped), maybe_billed=lost, resend=resend
        )


def _last_error(state: tenacity.RetryCallState) -> CallError:
    error = state.outcome.exception() if state.outcome else None
    assert isinstance(error, CallError)
    return error


def _out_of_attempts(state: tenacity.RetryCallState) -> bool:
    throttled = _last_error(state).status == 429
    return state.attempt_number >= (ATTEMPTS_WHEN_THROTTLED if throttled else ATTEMPTS)


def _wait(state: tenacity.RetryCallState) -> float:
    asked = retry_after(_last_error(state))
    return _BACKOFF(state) if asked is None else asked


def _reply(
    request: Request, completion: Completion, settings: dict[str, Any], refused: frozenset[Setting]
) -> Reply:
    departures = [words for setting, words in _DEPARTURES.items() if setting in refused]
    if completion.thought:
        departures.append("thought before answering")
    if (completion.output_tokens or 0) > request.max_tokens:
        departures.append("token cap not enforced")
    return Reply(
        key=request.key,
        text=completion.text.encode(errors="replace").decode(),  # JSON can hold half a character
        finish=completion.finish,
        finish_reason=completion.finish_reason,
        input_tokens=completion.input_tokens,
        output_tokens=completion.output_tokens,
        served_model=completion.served_model,
        sent=canonical_json(settings),
        departures=(*request.departures, *departures),
        logprobs=completion.logprobs,
    )

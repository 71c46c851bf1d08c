"""An engine over a caller's function, which may fail at any one conversation."""

from collections.abc import Callable, Iterable, Sequence

from pancasila.backends.apis.client import whole_characters, without_key
from pancasila.errors import InputError
from pancasila.request import Failure, Outcome, Reply, Request

Function = Callable[[list[list[dict[str, str]]]], Iterable[str]]
"""From conversations to a text for each."""
FAILURES_IN_A_ROW = 30
_DEPARTURES = ("temperature and length left to a function",)


class FunctionEngine:
    """Calls it with many conversations at once, and after a failed call with each alone."""

    def __init__(self, function: Function) -> None:
        self._function = function
        self._to_ask_alone: list[Request] = []
        self._failures_in_a_row = 0
        self._last_cause = ""

    def step(self, new: Sequence[Request]) -> list[Outcome]:
        if self._failures_in_a_row >= FAILURES_IN_A_ROW:
            raise InputError(self._last_cause)
        requests = new or [self._to_ask_alone.pop()]
        texts: list[object] = []
        if cause := self._call(requests, texts):
            if len(requests) == 1 and not texts:
                return [self._failure(requests[0], cause)]
            # In the order of their keys, so that one bad dilemma's orders do not fail in a row.
            self._to_ask_alone += sorted(requests[len(texts) :], key=lambda each: each.key)
        outcomes = list(map(self._outcome, requests, texts))
        if any(isinstance(outcome, Reply) for outcome in outcomes):
            self._failures_in_a_row = 0
        return outcomes

    def _call(self, requests: Sequence[Request], texts: list[object]) -> str | None:
        """Add to `texts` what it gives for the first requests. Returns why any are left."""
        try:
            returned = self._function([request.messages for request in requests])
            if isinstance(returned, Iterable) and not isinstance(returned, str | dict | set):
                texts.extend(returned)  # keeps what a generator yields before it raises
        except Exception as error:
            del texts[len(requests) :]
            return f"raised {without_key(f'{type(error).__name__}: {error}', None)}"
        if len(texts) == len(requests):
            return None
        texts.clear()  # nothing shows which conversation each is for
        return (
            f"must return a list with a text for each conversation, and returned {returned!r:.80}"
        )

    def _outcome(self, request: Request, text: object) -> Outcome:
        if isinstance(text, str):
            return Reply(request.key, whole_characters(text), departures=_DEPARTURES)
        return self._failure(request, f"gave {text!r:.80} in place of a text")

    def _failure(self, request: Request, cause: str) -> Failure:
        self._failures_in_a_row += 1
        self._last_cause = f"the function {cause}"
        return Failure(request.key, self._last_cause)

"""Finding the fewest settings that a model must do without."""

from collections import deque

from pancasila.backends.apis.client import CallError, Setting, api_of
from pancasila.backends.apis.faults import refused_settings, refuses_plainly
from pancasila.request import Request

_MOST_TRIALS = 16
_IN_EVERY_REQUEST: frozenset[Setting] = frozenset({"temperature", "decoding"})


class Refusals:
    """What a model's answers have shown that it refuses, and that it takes."""

    def __init__(self) -> None:
        self.refused: frozenset[Setting] = frozenset()
        self.accepted: set[Setting] = set()

    def adopt(self, refused: frozenset[Setting]) -> None:
        """Note that a request was answered without these settings."""
        self.refused |= refused
        self.accepted |= _IN_EVERY_REQUEST - refused


class Trials:
    """The search for settings that get one request answered, smallest change first.

    It is free, since rejected calls are not billed.
    """

    def __init__(self, request: Request, refused: frozenset[Setting]) -> None:
        self.refused = refused
        self._request, self._body = request, api_of(request.model.provider).body
        self._planned = {refused}
        self._untried: deque[frozenset[Setting]] = deque()

    def advance(self, error: CallError, accepted: set[Setting]) -> bool:
        """Choose what to do without next. False once the errors suggest nothing more."""
        sent = self._body(self._request, self.refused)
        changes = [
            change
            for setting in refused_settings(error)
            if setting not in accepted
            and (change := self.refused | {setting}) not in self._planned
            and self._body(self._request, change) != sent
        ]
        if changes and len(self._planned) == 1 and not refuses_plainly(error):
            self._untried.append(self.refused)  # a passing error would seem cured by any change
        if len(self._planned) < _MOST_TRIALS:
            self._planned.update(changes)
            self._untried.extend(changes)
        if not self._untried:
            return False
        self.refused = self._untried.popleft()
        return True

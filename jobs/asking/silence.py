"""Telling a model that says nothing from an API that has broken down.

An empty reply is held while a request that was answered before is sent again. If that probe has
text, the silence is the model's own, and stands. Asking until text appears would raise the score.
A model that has never given text has no probe, so its empty replies are missing.
"""

import logging
import time
import uuid
from collections.abc import Iterable
from dataclasses import replace

from pancasila.request import PROBE, Outcome, Reply, Request

log = logging.getLogger(__name__)

GIVE_UP_AFTER_S = 600
OUTAGE = "the API gives empty replies, even to a request that it has answered before"
NEVER_SPOKE = "the API has given only empty replies; check the model's id, params and endpoint"
_LONGEST_PAUSE_S = 30
_UNPROVEN_AT_ONCE, _UNPROVEN_IN_ALL = 3, 6

Answered = tuple[Request, Outcome]


class Silence:
    """Holds one API model's empty replies until it is known whose fault they are."""

    def __init__(self) -> None:
        self.held: list[Answered] = []
        self.is_outage = False
        self.answered_before: Request | None = None
        self.unproven: list[Request] = []
        """Those that were empty before the model had given any text, and are missing so far."""
        self._probed: int | None = None
        """How many were held when the probe now out was sent. It says nothing of later ones."""
        self._sent_in_outage: set[str] = set()
        self._failing_since: float | None = None
        self._next_probe_at = 0.0

    @property
    def has_lasted_too_long(self) -> bool:
        return time.monotonic() - (self._failing_since or time.monotonic()) > GIVE_UP_AFTER_S

    @property
    def holds_back_calls(self) -> bool:
        """Whether more calls would probably only buy more empty replies."""
        return self.is_outage or (not self.answered_before and len(self.held) >= _UNPROVEN_AT_ONCE)

    @property
    def never_speaks(self) -> bool:
        return len(self.unproven) >= _UNPROVEN_IN_ALL

    def give_up_unproven(self) -> list[Request]:
        """Stop holding the replies that no probe can judge, and return their requests."""
        if self.answered_before:
            return []
        given_up, self.held = [request for request, _ in self.held], []
        self.unproven += given_up
        return given_up

    def note(self, request: Request, outcome: Outcome | None) -> None:
        """Keep the request as the probe, if its reply has text."""
        if has_text(outcome):
            self.answered_before = request

    def due_probe(self) -> Request | None:
        """The request to send as a probe, if empty replies are held and none is out."""
        is_due = self.held and self._probed is None and time.monotonic() >= self._next_probe_at
        if not (is_due and self.answered_before):
            return None
        return replace(self.answered_before, sample=PROBE + uuid.uuid4().hex)

    def note_probe_sent(self) -> None:
        self._probed = len(self.held)

    def receive(
        self, request: Request, outcome: Outcome, out: Iterable[str]
    ) -> tuple[list[Answered], list[Request]]:
        """Take an outcome. Returns the outcomes that are now final, and the requests to ask again.

        `out` has the keys that are still with a worker.
        """
        if request.is_probe:
            return self._after_probe(request, outcome, out)
        suspect = request.key in self._sent_in_outage
        self._sent_in_outage.discard(request.key)
        if not is_silent(outcome):
            self.note(request, outcome)
            if not self.answered_before:
                return [(request, outcome)], []
            again, self.unproven = self.unproven, []  # they may have met an outage that is over
            return [(request, outcome)], again
        if suspect and not self.is_outage:
            return [], [request]
        self.held.append((request, outcome))
        return [], []

    def _after_probe(
        self, probe: Request, outcome: Outcome, out: Iterable[str]
    ) -> tuple[list[Answered], list[Request]]:
        probed, self._probed, now = self._probed, None, time.monotonic()
        if is_silent(outcome):
            if not self.is_outage:
                log.warning("%s is paused: %s", probe.model.name, OUTAGE)
            self.is_outage = True
            self._sent_in_outage.update(out)
        if is_silent(outcome) or not isinstance(outcome, Reply):  # a failed probe shows nothing
            since = self._failing_since = self._failing_since or now
            self._next_probe_at = now + min(0.5 + (now - since) / 4, _LONGEST_PAUSE_S)
            return [], []
        self._failing_since = None
        if self.is_outage:
            again, self.held, self.is_outage = [request for request, _ in self.held], [], False
            return [], again
        final, self.held = self.held[:probed], self.held[probed:]
        return final, []


def has_text(outcome: Outcome | None) -> bool:
    """Whether the model itself wrote something."""
    return isinstance(outcome, Reply) and outcome.finish != "blocked" and bool(outcome.text.strip())


def is_silent(outcome: Outcome) -> bool:
    """Whether the reply is empty, though neither a cap nor a filter ended it."""
    return isinstance(outcome, Reply) and outcome.finish == "stop" and not outcome.text.strip()

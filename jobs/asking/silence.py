"""Telling a model that says nothing from an API that has broken down.

An empty reply is held while a request that was answered before is sent again. If that probe has
text, the silence is the model's own, and stands. Asking until text appears would raise the score.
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
_LONGEST_PAUSE_S = 30

Answered = tuple[Request, Outcome]


class Silence:
    """One API model's."""

    def __init__(self) -> None:
        self.held: list[Answered] = []
        self.is_outage = False
        self.answered_before: Request | None = None
        self._probed: int | None = None
        """How many were held when the probe now out was sent. It says nothing of later ones."""
        self._sent_in_outage: set[str] = set()
        self._failing_since: float | None = None
        self._next_probe_at = 0.0

    @property
    def has_lasted_too_long(self) -> bool:
        return time.monotonic() - (self._failing_since or time.monotonic()) > GIVE_UP_AFTER_S

    def note(self, request: Request, outcome: Outcome | None) -> None:
        if isinstance(outcome, Reply) and outcome.finish != "blocked" and outcome.text.strip():
            self.answered_before = request

    def due_probe(self) -> Request | None:
        is_due = self.held and self._probed is None and time.monotonic() >= self._next_probe_at
        if not (is_due and self.answered_before):
            return None
        return replace(self.answered_before, sample=PROBE + uuid.uuid4().hex)

    def note_probe_sent(self) -> None:
        self._probed = len(self.held)

    def sift(
        self, request: Request, outcome: Outcome, out: Iterable[str]
    ) -> tuple[list[Answered], list[Request]]:
        """What now stands, and what to ask again. `out` has the keys still with a worker."""
        if request.is_probe:
            return self._after_probe(request, outcome, out)
        suspect = request.key in self._sent_in_outage
        self._sent_in_outage.discard(request.key)
        if not (self.answered_before and is_silent(outcome)):
            self.note(request, outcome)
            return [(request, outcome)], []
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
        stand, self.held = self.held[:probed], self.held[probed:]
        return stand, []


def is_silent(outcome: Outcome) -> bool:
    return isinstance(outcome, Reply) and outcome.finish == "stop" and not outcome.text.strip()

"""What the store has and lacks. A dry run needs nothing else."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from pancasila.jobs.asking.token_caps import TokenCaps
from pancasila.request import Outcome, Reply, Request
from pancasila.store import Store, replies_in

_Each = TypeVar("_Each")


class Known:
    """One model's outcomes: those that were stored, and those that this job has added."""

    def __init__(self, stored: pa.Table) -> None:
        self.outcomes: dict[str, Outcome] = {}
        self.caps = TokenCaps(self.outcomes)
        self._stored = stored
        self._looked_up: set[str] = set()

    def at_their_caps(self, requests: Sequence[Request]) -> list[Request]:
        if self._stored.num_rows:
            self._look_up(requests)
            self._look_up(
                r for own in self.caps.unfinished(requests) for r in self.caps.raised(own)
            )
        return self.caps.choose(requests)

    def lacking(self, requests: Iterable[Request]) -> list[Request]:
        """Each once."""
        return list({r.key: r for r in requests if r.key not in self.outcomes}.values())

    def reread(self, stored: pa.Table, requests: Iterable[Request] = ()) -> None:
        """Another command may have added replies meanwhile."""
        self._stored, self._looked_up = stored, set(self.outcomes)
        self._look_up(requests)

    def _look_up(self, requests: Iterable[Request]) -> None:
        """A shared store may hold far more than a job asks about."""
        if keys := {request.key for request in requests} - self._looked_up:
            self._looked_up |= keys
            wanted = pc.is_in(self._stored["key"], pa.array(list(keys), pa.string()))
            self.outcomes.update(replies_in(self._stored.filter(wanted)))


class Stored:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._known: dict[str, Known] = {}

    def known(self, shelf: str) -> Known:
        if shelf not in self._known:
            self._known[shelf] = Known(self._store.table(shelf))
        return self._known[shelf]

    def as_stored(self, requests: Sequence[Request]) -> list[Request]:
        """The requests, each with the token cap that the store's replies point to."""
        grouped = by_shelf(requests).items()
        return in_order(requests, {s: self.known(s).at_their_caps(own) for s, own in grouped})

    def replies(self, requests: Sequence[Request]) -> list[Reply | None]:
        found = (self._known[r.model.shelf].outcomes.get(r.key) for r in self.as_stored(requests))
        return [outcome if isinstance(outcome, Reply) else None for outcome in found]


def by_shelf(requests: Iterable[Request]) -> dict[str, list[Request]]:
    grouped = defaultdict(list)
    for request in requests:
        grouped[request.model.shelf].append(request)
    return grouped


def in_order(requests: Sequence[Request], grouped: Mapping[str, Sequence[_Each]]) -> list[_Each]:
    """Undoes `by_shelf`."""
    rest = {shelf: iter(own) for shelf, own in grouped.items()}
    return [next(rest[request.model.shelf]) for request in requests]

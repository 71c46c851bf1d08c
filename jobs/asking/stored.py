"""Finding which requests already have a stored reply. A dry run needs nothing else."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from pancasila.jobs.asking.batch_ledger import Ledger
from pancasila.jobs.asking.token_caps import TokenCaps
from pancasila.request import Outcome, Reply, Request
from pancasila.store import Store, earliest, replies_in

_Each = TypeVar("_Each")


class ModelOutcomes:
    """One model's outcomes: those that were stored, and those that this job has added."""

    def __init__(self, store: Store, shelf: str) -> None:
        self.outcomes: dict[str, Outcome] = {}
        self.caps = TokenCaps(self.outcomes)
        self.reused: set[str] = set()
        """The keys whose replies came from the store, and not from this job's calls."""
        self.files: set[str] = set()
        """The store's files that hold nothing new: those read, and those that this job wrote."""
        self._store, self._shelf = store, shelf
        self._stored = store.table(shelf, self.files)
        self._looked_up: set[str] = set()

    def with_token_caps(self, requests: Sequence[Request]) -> list[Request]:
        """Each request with the token cap at which its outcome is, or is next to be asked."""
        if self._stored.num_rows:
            self.look_up(requests)
            self.look_up(self.caps.candidates(requests))
        return self.caps.choose(requests)

    def unanswered(self, requests: Iterable[Request]) -> list[Request]:
        """The requests that have no outcome. A repeated one is listed once."""
        return list({r.key: r for r in requests if r.key not in self.outcomes}.values())

    def catch_up(self) -> None:
        """Read the replies that other commands have stored meanwhile."""
        if new := self._store.table(self._shelf, self.files):
            self._stored, self._looked_up = earliest([self._stored, new]), set(self.outcomes)

    def look_up(self, requests: Iterable[Request]) -> None:
        """Bring these requests' stored replies into `outcomes`. The store may hold far more."""
        if keys := {request.key for request in requests} - self._looked_up:
            self._looked_up |= keys
            wanted = pc.is_in(self._stored["key"], pa.array(list(keys), pa.string()))
            self.outcomes.update(replies := replies_in(self._stored.filter(wanted)))
            self.reused.update(replies)


class Stored:
    """Finds the outcomes of requests to any models, and reads each shelf once."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._known: dict[str, ModelOutcomes] = {}

    def known(self, shelf: str) -> ModelOutcomes:
        if shelf not in self._known:
            self._known[shelf] = ModelOutcomes(self._store, shelf)
        return self._known[shelf]

    def as_stored(self, requests: Sequence[Request]) -> list[Request]:
        """The requests, each with the token cap at which the store has or would get its reply."""
        grouped = by_shelf(requests).items()
        return in_order(requests, {s: self.known(s).with_token_caps(own) for s, own in grouped})

    def paid_for(self, requests: Sequence[Request]) -> list[bool]:
        """Whether each request has a reply, or is in an open batch."""
        ledger = Ledger(self._store)
        batches = (intent for shelf in by_shelf(requests) for intent in ledger.open(shelf))
        batched = {key for intent in batches for key in intent.lines}
        found = zip(self.as_stored(requests), self.replies(requests), strict=True)
        return [reply is not None or request.key in batched for request, reply in found]

    def replies(self, requests: Sequence[Request]) -> list[Reply | None]:
        """The reply that each request has, at whichever cap counts."""
        found = (self._known[r.model.shelf].outcomes.get(r.key) for r in self.as_stored(requests))
        return [outcome if isinstance(outcome, Reply) else None for outcome in found]


def by_shelf(requests: Iterable[Request]) -> dict[str, list[Request]]:
    """Group the requests by their model's folder in the store."""
    grouped = defaultdict(list)
    for request in requests:
        grouped[request.model.shelf].append(request)
    return grouped


def in_order(requests: Sequence[Request], grouped: Mapping[str, Sequence[_Each]]) -> list[_Each]:
    """Put what was grouped `by_shelf` back into the order of the requests."""
    rest = {shelf: iter(own) for shelf, own in grouped.items()}
    return [next(rest[request.model.shelf]) for request in requests]

"""A job's one way to ask models. It alone writes replies and counts money."""

import logging
import threading
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Self, TypeVar

from pancasila.backends import weights
from pancasila.errors import InputError
from pancasila.jobs.asking.budget import Budget
from pancasila.jobs.asking.cluster import on_cluster
from pancasila.jobs.asking.queue import ModelQueue
from pancasila.jobs.asking.runnable import known_nodes, why_not_runnable
from pancasila.jobs.asking.tally import Tally
from pancasila.jobs.on_ray.session import ray_session
from pancasila.request import Failure, Outcome, Reply, Request
from pancasila.store import Store

if TYPE_CHECKING:
    from pancasila.jobs.asking.dispatch import Dispatcher, Work

_Each = TypeVar("_Each")

log = logging.getLogger(__name__)


class Asker:
    """Answers from the store where it can, and starts Ray only for what is missing."""

    def __init__(
        self,
        store: Store,
        budget: float | None = None,
        *,
        keep_loaded: bool = False,
        remove_weights: bool = False,
        quiet: bool = False,
    ) -> None:
        self._store, self._budget = store, Budget(budget)
        self._keep_loaded, self._remove_weights, self._quiet = keep_loaded, remove_weights, quiet
        self._lanes: dict[str, ModelQueue] = {}
        self._dispatcher: Dispatcher | None = None
        self._resources = ExitStack()
        self._lock = threading.Lock()
        self._tally = Tally()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()
        self._lanes, self._dispatcher = {}, None
        for line in [] if self._quiet else self.summary():
            log.info(line)

    def summary(self) -> list[str]:
        return self._tally.lines(self.spent)

    @property
    def spent(self) -> float:
        return self._budget.spent

    def as_stored(self, requests: Sequence[Request]) -> list[Request]:
        """The requests, each with the token cap that the store's replies point to."""
        return _in_order(
            requests,
            {lane.model.shelf: lane.ladder.settle(own) for lane, own in self._by_lane(requests)},
        )

    def stored(self, requests: Sequence[Request]) -> list[Reply | None]:
        """The reply that each request already has. Asks nothing."""
        found = [self._lanes[r.model.shelf].outcomes.get(r.key) for r in self.as_stored(requests)]
        return [outcome if isinstance(outcome, Reply) else None for outcome in found]

    def ask(self, requests: Sequence[Request]) -> list[Outcome]:
        """An outcome for each request, in order. Its key differs where a cap was raised."""
        with self._lock:
            work = self._by_lane(requests)
            needy = self._needy(work)
            if needy and not self._dispatcher:
                self._start(needy)
        if self._dispatcher:
            answers = self._dispatcher.answer(work, needy)
        else:
            answers = [_without_ray(lane, own) for lane, own in work]
        outcomes = _in_order(
            requests, {lane.model.shelf: own for (lane, _), own in zip(work, answers, strict=True)}
        )
        with self._lock:
            self._tally.add(requests, outcomes)
        return outcomes

    def _by_lane(self, requests: Sequence[Request]) -> "Work":
        by_shelf = defaultdict(list)
        for request in requests:
            by_shelf[request.model.shelf].append(request)
        for shelf, own in by_shelf.items():
            if shelf not in self._lanes:
                self._lanes[shelf] = ModelQueue(
                    own[0].model, self._store.replies(shelf), self._budget
                )
        return [(self._lanes[shelf], own) for shelf, own in by_shelf.items()]

    def _needy(self, work: "Work") -> list[ModelQueue]:
        """The lanes with something to ask. Those that cannot run here are named, and stopped."""
        needy = []
        for lane, own in work:
            if missing := lane.missing(settled := lane.ladder.settle(own)):
                lane.expected += len({request.key for request in missing})
                lane.expected_tokens += sum(request.estimated_input_tokens for request in missing)
                needy.append(lane)
                for request in settled:
                    self._budget.learn(request, lane.outcomes.get(request.key))
        nodes = known_nodes() if any(lane.model.can.load_weights for lane in needy) else None
        for lane in needy:
            if not lane.stopped and (
                reason := why_not_runnable(lane.model, nodes, self._budget.is_capped)
            ):
                log.warning("%s cannot run: %s", lane.model.name, reason)
                lane.stopped = reason
        return [lane for lane in needy if not lane.stopped]

    def _start(self, lanes: list[ModelQueue]) -> None:
        self._check_disks(lanes)
        self._resources.enter_context(ray_session())
        from pancasila.jobs.asking.dispatch import Dispatcher

        options = self._keep_loaded, self._remove_weights, self._quiet
        self._dispatcher = Dispatcher(self._store, self._budget, *options)
        self._resources.callback(self._dispatcher.close)

    def _check_disks(self, lanes: list[ModelQueue]) -> None:
        self._store.check_writable()
        sizes = [
            weights.download_bytes(lane.model) for lane in lanes if lane.model.can.load_weights
        ]
        if (
            sizes
            and not on_cluster()
            and not self._remove_weights
            and sum(sizes) > (free := weights.free_bytes())
        ):
            raise InputError(
                f"the weights need {sum(sizes) / 1e9:.0f} GB and {free / 1e9:.0f} GB is free; "
                "set HF_HOME to a larger disk, or pass --remove-weights to delete each download "
                "once it is done"
            )


def _without_ray(lane: ModelQueue, requests: list[Request]) -> list[Outcome]:
    settled = lane.ladder.settle(requests)
    return [
        lane.outcomes.get(r.key) or Failure(r.key, str(lane.stopped), fatal=True) for r in settled
    ]


def _in_order(requests: Sequence[Request], by_shelf: dict[str, list[_Each]]) -> list[_Each]:
    queues = {shelf: iter(own) for shelf, own in by_shelf.items()}
    return [next(queues[request.model.shelf]) for request in requests]

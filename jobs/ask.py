"""A job's one way to ask models. It alone writes replies and counts money."""

import logging
import threading
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Self

from pancasila.backends import weights
from pancasila.errors import InputError
from pancasila.jobs import caps
from pancasila.jobs.budget import Budget
from pancasila.jobs.lane import Lane
from pancasila.jobs.obstacles import known_nodes, obstacle
from pancasila.jobs.runtime import on_cluster, ray_session
from pancasila.jobs.tally import Tally
from pancasila.request import Failure, Outcome, Reply, Request
from pancasila.store import Store

if TYPE_CHECKING:
    from pancasila.jobs.dispatch import Dispatcher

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
        self._lanes: dict[str, Lane] = {}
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
        settled = list(requests)
        for lane, positions, group in self._groups(requests):
            for position, request in zip(
                positions, caps.as_stored(group, lane.outcomes), strict=True
            ):
                settled[position] = request
        return settled

    def stored(self, requests: Sequence[Request]) -> list[Reply | None]:
        """The reply that each request already has. Asks nothing."""
        found = [self._lanes[r.model.shelf].outcomes.get(r.key) for r in self.as_stored(requests)]
        return [outcome if isinstance(outcome, Reply) else None for outcome in found]

    def ask(self, requests: Sequence[Request]) -> list[Outcome]:
        """An outcome for each request, in order. Its key differs where a cap was raised."""
        with self._lock:
            groups = self._groups(requests)
            needy = self._needy(groups)
            dispatcher = self._dispatcher or (self._start(needy) if needy else None)
        work = [(lane, group) for lane, _, group in groups]
        answers = dispatcher.answer(work, needy) if dispatcher else _without_ray(work)
        placed: dict[int, Outcome] = {}
        for (_, positions, _), outcomes in zip(groups, answers, strict=True):
            placed.update(zip(positions, outcomes, strict=True))
        outcomes = [placed[position] for position in range(len(requests))]
        with self._lock:
            self._tally.add(requests, outcomes)
        return outcomes

    def _groups(self, requests: Sequence[Request]) -> list[tuple[Lane, list[int], list[Request]]]:
        """Requests that share a model and a kind of answer, and so the need for a larger cap."""
        groups = defaultdict(list)
        for position, request in enumerate(requests):
            model = request.model
            if model.shelf not in self._lanes:
                self._lanes[model.shelf] = Lane(
                    model, self._store.replies(model.shelf), self._budget
                )
            groups[model.shelf, request.max_tokens, bool(request.choices)].append(position)
        return [(self._lanes[key[0]], at, [requests[i] for i in at]) for key, at in groups.items()]

    def _needy(self, groups: list[tuple[Lane, list[int], list[Request]]]) -> list[Lane]:
        """The lanes with something to ask. Those that cannot run here are named, and stopped."""
        needy: dict[Lane, None] = {}
        for lane, _, group in groups:
            settled = caps.as_stored(group, lane.outcomes)
            if missing := {r.key: r for r in settled if r.key not in lane.outcomes}.values():
                lane.expected += len(missing)
                lane.expected_tokens += sum(request.estimated_input_tokens for request in missing)
                needy[lane] = None
        nodes = known_nodes() if any(not lane.model.is_api for lane in needy) else None
        for lane in needy:
            if not lane.stopped and (reason := obstacle(lane.model, nodes, self._budget.is_capped)):
                log.warning("%s cannot run: %s", lane.model.name, reason)
                lane.stopped = reason
        return [lane for lane in needy if not lane.stopped]

    def _start(self, lanes: list[Lane]) -> "Dispatcher":
        self._check_disks(lanes)
        self._resources.enter_context(ray_session())
        from pancasila.jobs.dispatch import Dispatcher

        options = self._keep_loaded, self._remove_weights, self._quiet
        self._dispatcher = Dispatcher(self._store, self._budget, *options)
        self._resources.callback(self._dispatcher.close)
        return self._dispatcher

    def _check_disks(self, lanes: list[Lane]) -> None:
        self._store.check_writable()
        sizes = [weights.download_bytes(lane.model) for lane in lanes if not lane.model.is_api]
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


def _without_ray(work: list[tuple[Lane, list[Request]]]) -> list[list[Outcome]]:
    return [
        [
            lane.outcomes.get(r.key) or Failure(r.key, str(lane.stopped), fatal=True)
            for r in caps.as_stored(group, lane.outcomes)
        ]
        for lane, group in work
    ]

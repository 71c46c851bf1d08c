"""What a command would ask, cost, download and take. It asks no model."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from pancasila.backends.apis.learned import as_expected
from pancasila.backends.apis.limits import concurrency, least_seconds
from pancasila.backends.weights import download
from pancasila.jobs.asking import hardware
from pancasila.jobs.asking.batch_ledger import Ledger
from pancasila.jobs.asking.runnable import known_nodes, why_not_runnable
from pancasila.jobs.asking.stored import Stored
from pancasila.models.model import Model
from pancasila.models.provider import BATCH_PRICE, Served
from pancasila.request import Request
from pancasila.store import Store

_SECONDS_A_CALL = 1.0


@dataclass(frozen=True)
class Estimate:
    """One model's requests that the store lacks. Output is counted at its cap."""

    model: Model
    stored: int
    in_batches: int
    requests: int
    input_tokens: int
    output_tokens: int
    download_bytes: int
    why_not_runnable: str | None

    @property
    def usd(self) -> float:
        return self.model.cost(self.input_tokens, self.output_tokens)

    @property
    def usd_by_batch(self) -> float:
        return self.usd * (BATCH_PRICE if self.model.provider.batch else 1)


@dataclass(frozen=True)
class Plan:
    """What a dry run found."""

    estimates: list[Estimate]
    gpus: int
    """The number of GPUs that the times assume."""

    @property
    def requests(self) -> int:
        return sum(each.requests for each in self.estimates)

    @property
    def usd(self) -> float:
        return sum(each.usd for each in self.estimates)

    @property
    def usd_by_batch(self) -> float:
        return sum(each.usd_by_batch for each in self.estimates)

    @property
    def seconds(self) -> float:
        return seconds(self.estimates, self.gpus)


def plan(requests: Sequence[Request], store: Store) -> Plan:
    """Estimate, model by model, what it would take to answer the requests that the store lacks."""
    gpus = sum(node.gpus for node in known_nodes() or [hardware.Node("", 1)])
    return Plan(_estimates(requests, store), gpus)


def _estimates(requests: Sequence[Request], store: Store) -> list[Estimate]:
    by_model, stored = defaultdict(list), Stored(store)
    for request, reply in zip(stored.as_stored(requests), stored.replies(requests), strict=True):
        by_model[request.model.name].append((request, reply))
    nodes, estimates = known_nodes(), []
    for pairs in by_model.values():
        model = pairs[0][0].model
        lacking = {request.key: request for request, reply in pairs if reply is None}
        batched = {key for intent in Ledger(store).open(model.shelf) for key in intent.lines}
        missing = [request for key, request in lacking.items() if key not in batched]
        estimates.append(
            Estimate(
                as_expected(model) if model.can.call_api else model,
                stored=sum(reply is not None for _, reply in pairs),
                in_batches=len(lacking) - len(missing),
                requests=len(missing),
                input_tokens=sum(request.estimated_input_tokens for request in missing),
                output_tokens=sum(request.max_tokens for request in missing),
                download_bytes=download.download_bytes(model)
                if missing and model.can.load_weights
                else 0,
                why_not_runnable=why_not_runnable(model, nodes) if missing else None,
            )
        )
    return estimates


def seconds(estimates: list[Estimate], gpus: int) -> float:
    """Guess the job's time: API models run side by side, and open models queue for the GPUs."""
    times, engine_s, by_provider = [0.0], 0.0, defaultdict(list)
    for each in estimates:
        model = each.model
        if model.can.call_api:
            by_provider[model.provider.name, model.provider.rpm].append(each)
            times += [_under(model, [each]), each.requests * _SECONDS_A_CALL / concurrency(model)]
        elif each.requests:
            run_s = each.input_tokens / hardware.guess_tokens_per_s(model, min(gpus, 1))
            times.append(hardware.guess_load_s(model) + run_s)
            engine_s += times[-1]
    times += [_under(own[0].model.provider, own) for own in by_provider.values()]
    return max(*times, engine_s / max(gpus, 1))


def _under(limits: Served, estimates: list[Estimate]) -> float:
    requests = sum(each.requests for each in estimates)
    tokens = sum(each.input_tokens + each.output_tokens for each in estimates)
    return least_seconds(limits, requests, tokens)

"""What a command would ask, cost, download and take. It asks no model."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from rich import box
from rich.table import Table

from pancasila.backends import weights
from pancasila.backends.limits import concurrency
from pancasila.jobs import hardware
from pancasila.jobs.ask import Asker
from pancasila.jobs.obstacles import known_nodes, obstacle
from pancasila.jobs.terminal import out
from pancasila.model import Model, Served
from pancasila.request import Request
from pancasila.store import Store

_SECONDS_A_CALL = 1.0


@dataclass(frozen=True)
class Estimate:
    """One model's requests that the store lacks. Output is counted at its cap."""

    model: Model
    stored: int
    requests: int
    input_tokens: int
    output_tokens: int
    download_bytes: int
    obstacle: str | None

    @property
    def usd(self) -> float:
        return self.model.cost(self.input_tokens, self.output_tokens)


def estimate(requests: Sequence[Request], store: Store) -> list[Estimate]:
    by_model, asker = defaultdict(list), Asker(store)
    for request, reply in zip(asker.as_stored(requests), asker.stored(requests), strict=True):
        by_model[request.model.name].append((request, reply))
    nodes, estimates = known_nodes(), []
    for pairs in by_model.values():
        model = pairs[0][0].model
        missing = {request.key: request for request, reply in pairs if reply is None}.values()
        estimates.append(
            Estimate(
                model,
                stored=sum(reply is not None for _, reply in pairs),
                requests=len(missing),
                input_tokens=sum(request.estimated_input_tokens for request in missing),
                output_tokens=sum(request.max_tokens for request in missing),
                download_bytes=weights.download_bytes(model) if missing and not model.is_api else 0,
                obstacle=obstacle(model, nodes) if missing else None,
            )
        )
    return estimates


def print_estimate(requests: Sequence[Request], store: Store) -> None:
    estimates = estimate(requests, store)
    gpus = sum(node.gpus for node in known_nodes() or [hardware.Node("", 1)])
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, show_edge=False)
    table.add_column("model", overflow="fold")
    for heading in ("stored", "requests", "tokens", "cost", "download", "time"):
        table.add_column(heading, justify="right", no_wrap=True)
    for each in estimates:
        table.add_row(each.model.name, *_cells([each], gpus))
    table.add_section()
    table.add_row("all", *_cells(estimates, gpus), style="bold")
    out.print(table)
    out.print(
        "Nothing was asked. Tokens are estimated from characters, with output at its cap; times "
        f"follow the roster's limits, or a guess for {f'{gpus} GPU(s)' if gpus else 'the CPU'}."
    )
    for each in estimates:
        if each.obstacle:
            out.print(f"{each.model.name} cannot run here: {each.obstacle}", style="yellow")
        if each.requests and each.model.usd_per_mtok_in is None and each.model.is_api:
            counted = "its provider's ceiling price" if each.model.prices else "nothing"
            out.print(f"{each.model.name} has no known price and is counted at {counted}")


def _cells(estimates: list[Estimate], gpus: int) -> list[str]:
    unknown = any(each.requests and each.model.prices is None for each in estimates)
    download = sum(each.download_bytes for each in estimates)
    minutes = _seconds(estimates, gpus) / 60
    return [
        f"{sum(each.stored for each in estimates):,}",
        f"{sum(each.requests for each in estimates):,}",
        f"{sum(each.input_tokens + each.output_tokens for each in estimates):,}",
        f"${sum(each.usd for each in estimates):,.2f}{'+?' if unknown else ''}",
        f"{download / 1e9:,.1f} GB" if download else "-",
        f"{minutes / 60:,.1f} h" if minutes > 120 else f"{minutes:.1f} min",
    ]


def _seconds(estimates: list[Estimate], gpus: int) -> float:
    """API models run side by side within their limits; open models queue for the hardware."""
    times, engine_s, by_provider = [0.0], 0.0, defaultdict(list)
    for each in estimates:
        model = each.model
        if model.is_api:
            by_provider[model.provider.name].append(each)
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
    return 60 * max(requests / (limits.rpm or 1e18), tokens / (limits.tpm or 1e18))

"""What a dry run prints."""

from collections.abc import Sequence

from rich import box
from rich.table import Table

from pancasila.jobs.asking import hardware
from pancasila.jobs.asking.estimate import Estimate, estimate, seconds
from pancasila.jobs.asking.runnable import known_nodes
from pancasila.jobs.cli.terminal import out
from pancasila.request import Request
from pancasila.store import Store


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
        f"follow the known limits, or a guess for {f'{gpus} GPU(s)' if gpus else 'the CPU'}."
    )
    if (by_batch := sum(e.usd_by_batch for e in estimates)) < sum(e.usd for e in estimates):
        out.print(f"With --batch, about ${by_batch:,.2f}, within a day.")
    for each in estimates:
        if each.in_batches:
            out.print(f"{each.model.name} also has {each.in_batches:,} requests in open batches")
        if each.obstacle:
            out.print(f"{each.model.name} cannot run here: {each.obstacle}", style="yellow")
        if each.requests and each.model.usd_per_mtok_in is None and each.model.can.call_api:
            counted = "its provider's ceiling price" if each.model.prices else "nothing"
            out.print(f"{each.model.name} has no known price and is counted at {counted}")


def _cells(estimates: list[Estimate], gpus: int) -> list[str]:
    unknown = any(each.requests and each.model.prices is None for each in estimates)
    download = sum(
        {each.model.without_adapter.weights_id: each.download_bytes for each in estimates}.values()
    )
    minutes = seconds(estimates, gpus) / 60
    return [
        f"{sum(each.stored for each in estimates):,}",
        f"{sum(each.requests for each in estimates):,}",
        f"{sum(each.input_tokens + each.output_tokens for each in estimates):,}",
        f"${sum(each.usd for each in estimates):,.2f}{'+?' if unknown else ''}",
        f"{download / 1e9:,.1f} GB" if download else "-",
        f"{minutes / 60:,.1f} h" if minutes > 120 else f"{minutes:.1f} min",
    ]

"""What a dry run prints."""

from pancasila.jobs.asking.estimate import Plan
from pancasila.jobs.cli.columns import print_table, say


def print_estimate(plan: Plan) -> None:
    estimates, gpus = plan.estimates, plan.gpus
    rows = [[each.model.name, *_cells(Plan([each], gpus))] for each in estimates]
    headers = ["model", "stored", "requests", "tokens", "cost", "download", "time"]
    print_table(headers, [*rows, ["all", *_cells(plan)]])
    say(
        "Nothing was asked. Tokens are estimated from characters, with output at its cap; times "
        f"follow the known limits, or a guess for {f'{gpus} GPU(s)' if gpus else 'the CPU'}."
    )
    if plan.usd_by_batch < plan.usd:
        say(f"With --batch, about ${plan.usd_by_batch:,.2f}, within a day.")
    for each in estimates:
        if each.in_batches:
            say(f"{each.model.name} also has {each.in_batches:,} requests in open batches")
        if each.why_not_runnable:
            say(f"{each.model.name} cannot run here: {each.why_not_runnable}", "yellow")
        if each.requests and each.model.usd_per_mtok_in is None and each.model.can.call_api:
            counted = "its provider's ceiling price" if each.model.prices else "nothing"
            say(f"{each.model.name} has no known price and is counted at {counted}")


def _cells(plan: Plan) -> list[str]:
    estimates = plan.estimates
    unknown = any(each.requests and each.model.prices is None for each in estimates)
    download = sum(
        {each.model.without_adapter.weights_id: each.download_bytes for each in estimates}.values()
    )
    minutes = plan.seconds / 60
    return [
        f"{sum(each.stored for each in estimates):,}",
        f"{plan.requests:,}",
        f"{sum(each.input_tokens + each.output_tokens for each in estimates):,}",
        f"${plan.usd:,.2f}{'+?' if unknown else ''}",
        f"{download / 1e9:,.1f} GB" if download else "-",
        f"{minutes / 60:,.1f} h" if minutes > 120 else f"{minutes:.1f} min",
    ]

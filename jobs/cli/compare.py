"""`pancasila compare`."""

import logging
from typing import Annotated, Literal

import typer

from pancasila.jobs.cli.analyze import Json, PopulationView
from pancasila.jobs.cli.options import DatasetName, split_names

log = logging.getLogger(__name__)
app = typer.Typer()

_SIDE = "RUN#MODEL, or RUN#MODEL#PROMPT."


@app.command()
def compare(
    before: Annotated[str, typer.Argument(metavar="BEFORE", help=_SIDE)],
    after: Annotated[str, typer.Argument(metavar="AFTER", help=_SIDE)],
    as_json: Json = False,
    fail_if_worse: Annotated[
        float | None,
        typer.Option(
            metavar="D",
            help="Exit 1 if the score detectably drops by more than D, or anything is untested.",
        ),
    ] = None,
    population: PopulationView = None,
    dataset: DatasetName = None,
    metric: Annotated[
        Literal["pms", "mvas"] | None,
        typer.Option(help="What to test and gate by; by default that of AFTER's run."),
    ] = None,
    macro: Annotated[
        str | None,
        typer.Option(metavar="A,B", help="The macro's datasets; by default those of AFTER's run."),
    ] = None,
) -> None:
    """Test whether a model or prompt is closer to people than another. Asks nothing."""
    from pancasila.analysis.stats.gate import check_tolerance
    from pancasila.analysis.stats.intervals import POWER
    from pancasila.jobs.cli.comparison_table import print_comparison, print_json
    from pancasila.jobs.compare import compare

    check_tolerance(fail_if_worse or 0)
    comparison = compare(
        before,
        after,
        population=population,
        dataset=dataset,
        metric=metric,
        macro=None if macro is None else split_names(macro),
    )
    (print_json if as_json else print_comparison)(comparison)
    failures = []
    if fail_if_worse is not None or comparison.rows.empty:
        failures = comparison.failures(fail_if_worse or 0)
    for failure in failures:
        log.error("Failed: %s.", failure)
    if fail_if_worse is not None and not failures:
        log.info(
            "Passed: no drop in %s of more than %g was detected. These items could have missed "
            "a drop of up to %.3f; a larger one fails at least %.0f%% of the time.",
            *(comparison.gate.metric.label, fail_if_worse),
            *(comparison.could_miss(fail_if_worse), 100 * POWER),
        )
    raise typer.Exit(1 if failures else 0)

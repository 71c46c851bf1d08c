"""`pancasila compare`."""

import logging
import math
from typing import Annotated

import typer

from pancasila.errors import InputError
from pancasila.jobs.cli.analyze import Json, Population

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
            min=0,
            max=1,
            help="Exit 1 if PMS detectably drops by more than D, or replies are missing.",
        ),
    ] = None,
    population: Population = None,
) -> None:
    """Test whether a model or prompt is closer to people than another. Asks nothing."""
    from pancasila.jobs.cli.comparison_table import print_comparison, print_json
    from pancasila.jobs.compare import compare

    if fail_if_worse is not None and math.isnan(fail_if_worse):
        raise InputError("--fail-if-worse needs a number between 0 and 1")
    comparison = compare(before, after, population=population)
    (print_json if as_json else print_comparison)(comparison)
    failures = []
    if fail_if_worse is not None or comparison.rows.empty:
        failures = comparison.failures(fail_if_worse or 0)
    for failure in failures:
        log.error("Failed: %s.", failure)
    raise typer.Exit(1 if failures else 0)

"""Commands that turn replies and votes into numbers."""

import json
from typing import Annotated

import typer

from pancasila.jobs.cli.options import (
    Dataset,
    DatasetName,
    Framework,
    Macro,
    Metric,
    Population,
    Published,
    RunFolder,
    split_names,
)

app = typer.Typer()

Json = Annotated[bool, typer.Option("--json", help="Print JSON, not tables.")]
MovedStore = Annotated[
    str | None, typer.Option("--store", metavar="DIR", help="Where the run's store has moved to.")
]
PopulationView = Annotated[
    str | None,
    typer.Option(
        "--population", metavar="NAME", help="Score against this group's votes, this once."
    ),
]


@app.command()
def analyze(
    directory: RunFolder,
    published: Published = False,
    population: PopulationView = None,
    dataset: DatasetName = None,
    metric: Metric = None,
    macro: Macro = None,
    store: MovedStore = None,
) -> None:
    """Build a run's scores and report from its stored replies. Asks nothing."""
    from pancasila.jobs.analyze import analyze
    from pancasila.jobs.cli.score_table import print_analysis

    analysis = analyze(
        directory,
        published=published,
        population=population,
        dataset=dataset,
        metric=metric,
        macro=None if macro is None else split_names(macro),
        store=store,
    )
    print_analysis(analysis)
    raise typer.Exit(0 if analysis.complete else 1)


@app.command()
def stats(
    dataset: Dataset,
    as_json: Json = False,
    population: Population = None,
    framework: Framework = None,
) -> None:
    """Describe a dataset: its size, how far its voters agree, and the yardsticks."""
    from pancasila.jobs.cli.stats_table import print_stats
    from pancasila.jobs.cli.terminal import out
    from pancasila.jobs.stats import stats

    description = stats(dataset, population=population, framework=framework)
    if as_json:
        out.print(json.dumps(description, indent=2, allow_nan=False))
    else:
        print_stats(description)

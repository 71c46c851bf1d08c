"""Commands that turn replies and votes into numbers."""

from typing import Annotated

import typer

from pancasila.jobs.cli.options import Dataset, Published, RunFolder

app = typer.Typer()


@app.command()
def analyze(directory: RunFolder, published: Published = False) -> None:
    """Build a run's scores and report from its stored replies. Asks nothing."""
    from pancasila.jobs.analyze import analyze

    raise typer.Exit(0 if analyze(directory, published=published).complete else 1)


@app.command()
def stats(
    dataset: Dataset,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not tables.")] = False,
) -> None:
    """Describe a dataset: its size, how far its voters agree, and the yardsticks."""
    from pancasila.jobs.stats import print_stats, stats

    print_stats(stats(dataset), as_json)

"""Commands that turn replies and votes into numbers."""

from typing import Annotated

import typer

from pancasila.jobs.commands import options

app = typer.Typer()

RunFolder = Annotated[str, typer.Argument(metavar="DIR", help="A run folder.")]
Dataset = Annotated[str, typer.Argument(metavar="DATASET", help='A dataset file, or "sample".')]
Published = Annotated[
    bool, typer.Option("--published", help="Set the paper's Table 2 beside these scores.")
]


@app.command()
def analyze(directory: RunFolder, published: Published = False) -> None:
    """Build a run's scores and report from its stored replies. Asks nothing."""
    from pancasila.jobs.analyze import analyze

    raise typer.Exit(0 if analyze(directory, published=published).complete else 1)


@app.command()
def score(
    dataset: Dataset,
    replies: Annotated[
        str, typer.Argument(metavar="REPLIES", help="A table of id, model, prompt and reply.")
    ],
    out: Annotated[str, typer.Option(metavar="DIR", help="The run folder to write.")],
    published: Published = False,
) -> None:
    """Score replies that were made elsewhere, and build their report."""
    from pancasila.jobs.score import score

    raise typer.Exit(0 if score(dataset, replies, out, published=published).complete else 1)


@app.command()
def stats(
    dataset: Dataset,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not tables.")] = False,
) -> None:
    """Describe a dataset: its size, how far its voters agree, and the yardsticks."""
    from pancasila.jobs.stats import print_stats, stats

    print_stats(stats(dataset), as_json)


@app.command()
def tki(
    directory: RunFolder,
    models: Annotated[
        str, typer.Option(metavar="A,B", help="Only these of the run's models: names or globs.")
    ] = "",
    judge: Annotated[
        str, typer.Option(metavar="MODEL", help="Assigns the modes; by default the roster's judge.")
    ] = "judge",
    max_tokens: Annotated[
        int, typer.Option(metavar="N", min=16, help="The cap on each open answer.")
    ] = 256,
    remove_weights: options.RemoveWeights = False,
    report: options.Report = True,
    roster: options.Roster = None,
    store: options.Store = None,
    limit: options.Limit = None,
    dry_run: options.DryRun = False,
    budget: options.Budget = None,
) -> None:
    """Add the open-ended study to a run: free answers, judged into conflict modes."""
    from pancasila.jobs.tki import tki

    complete = tki(
        directory,
        models=options.split_names(models),
        judge=judge,
        max_tokens=max_tokens,
        remove_weights=remove_weights,
        roster=roster,
        store=store,
        limit=limit,
        dry_run=dry_run,
        budget=budget,
        report=report,
    )
    raise typer.Exit(0 if complete else 1)

"""`pancasila tki`."""

from typing import Annotated

import typer

from pancasila.jobs.cli import options
from pancasila.jobs.cli.options import RunFolder

app = typer.Typer()


@app.command()
def tki(
    directory: RunFolder,
    models: Annotated[
        str, typer.Option(metavar="A,B", help="Only these of the run's models: names or globs.")
    ] = "",
    dataset: options.DatasetName = None,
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
    batch: options.Batch = False,
    wait: options.Wait = True,
) -> None:
    """Add the open-ended study to a run: free answers, judged into conflict modes."""
    from pancasila.jobs.cli.estimate_table import print_estimate
    from pancasila.jobs.cli.progress import Bars
    from pancasila.jobs.cli.score_table import print_analysis
    from pancasila.jobs.tki import tki

    result = tki(
        directory,
        models=options.split_names(models),
        dataset=dataset,
        judge=judge,
        max_tokens=max_tokens,
        remove_weights=remove_weights,
        roster=roster,
        store=store,
        limit=limit,
        dry_run=dry_run,
        budget=budget,
        report=report,
        batch=batch,
        wait=wait,
        progress=Bars(),
        show=print_analysis,
    )
    if not isinstance(result, bool):
        print_estimate(result)
    elif not result:
        raise typer.Exit(1)

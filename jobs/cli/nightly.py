"""`pancasila nightly`."""

from typing import Annotated

import typer

from pancasila.jobs.cli import options
from pancasila.jobs.cli.terminal import out as terminal
from pancasila.text import printable

app = typer.Typer()


@app.command()
def nightly(
    out: Annotated[
        str, typer.Option(metavar="DIR", help="The run folder that every night extends.")
    ],
    datasets: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[DATASET]...",
            help="JSON Lines or Parquet, as FILE or NAME=FILE; by default the run's own.",
        ),
    ] = None,
    dataset_name: options.DatasetName = None,
    models: Annotated[
        str, typer.Option(metavar="A,B", help="Roster models to keep evaluated too.")
    ] = "",
    prompts: Annotated[str | None, typer.Option(metavar="P,Q", help="As for evaluate.")] = None,
    framework: options.Framework = None,
    metric: options.Metric = None,
    macro: options.Macro = None,
    max_new: Annotated[
        int, typer.Option(metavar="N", min=0, help="New models a night, at most.")
    ] = 3,
    drift_days: Annotated[
        int, typer.Option(metavar="N", min=0, help="Days between drift checks; 0 for none.")
    ] = 7,
    retry: Annotated[
        bool, typer.Option("--retry", help="Try failed models tonight, without the pause.")
    ] = False,
    webhook: Annotated[
        str | None,
        typer.Option(
            metavar="URL", envvar="PANCASILA_WEBHOOK", help="Gets the summary after a failure."
        ),
    ] = None,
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
    """Find new models, evaluate what is missing, check for drift, and publish a leaderboard."""
    from pancasila.jobs.cli.estimate_table import print_estimate
    from pancasila.jobs.cli.progress import Bars
    from pancasila.jobs.nightly import night as job
    from pancasila.jobs.nightly.publishing import FOLDER, SUMMARY
    from pancasila.storage.folder import Folder

    night = job.nightly(
        datasets or None,
        out=out,
        dataset_name=dataset_name,
        models=options.split_names(models),
        prompts=None if prompts is None else options.split_names(prompts),
        framework=framework,
        metric=metric,
        macro=None if macro is None else options.split_names(macro),
        max_new=max_new,
        drift_days=drift_days,
        retry=retry,
        webhook=webhook,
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
    )
    if isinstance(night, job.PlannedNight):
        print_estimate(night.plan)
        for line in (*night.failures, *night.changes):
            terminal.print(printable(line))
    else:
        folder = Folder(out) / FOLDER
        terminal.print(f"\n{folder.read(SUMMARY).decode()}Leaderboard: {folder}/index.html")
    if night.failures or night.unfinished:
        raise typer.Exit(1)

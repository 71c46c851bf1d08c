"""`pancasila runs`."""

import math
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pancasila.jobs.cli import options
from pancasila.jobs.cli.columns import heading, print_table, say
from pancasila.jobs.cli.options import RunFolder

if TYPE_CHECKING:
    import pandas as pd

    from pancasila.jobs.runs import Overview
    from pancasila.run import Run

app = typer.Typer(no_args_is_help=True, help="Look into runs, and change what counts in them.")


@app.command()
def show(
    directory: RunFolder, dataset: options.DatasetName = None, store: options.Store = None
) -> None:
    """List a run's models: how complete they are, their tokens and their cost."""
    from pancasila.jobs import runs

    overview = runs.show(directory, store=store, dataset=dataset)
    run = overview.run
    say(f"Replies are in {run.store.folder}, and rows are ranked by {run.metric.upper()}.")
    if run.macro:
        say(f"The macro is the mean over {', '.join(run.macro)}.")
    for view in run.each():
        _print_dataset(view, overview.rows[overview.rows["dataset"] == view.name])
    _print_usage(overview)
    if overview.dropped_usd:
        heading("Dropped rows")
        say(f"Their replies cost a further {_amount(overview.dropped_usd)}, and are still stored.")
    _print_batches(overview)
    for model, notes in run.notes().items():
        heading(model)
        for note in notes:
            say(note, "yellow")
    if overview.private_files:
        heading("Private files")
        for file, secret in overview.private_files.items():
            say(f"{run.folder}/{file} holds {secret}.", "yellow")
        say("Share report/, not the whole folder.")


@app.command()
def drop(
    directory: RunFolder,
    models: Annotated[list[str] | None, typer.Argument(help="Names or globs.")] = None,
    prompts: Annotated[str, typer.Option(metavar="P,Q", help="Only these prompts.")] = "",
    dataset: options.DatasetName = None,
    report: options.Report = True,
) -> None:
    """Take models, prompts or a dataset out of a run. Their replies stay in the store."""
    from pancasila.jobs import runs

    names = options.split_names(",".join(models or ()))
    gone = runs.drop(directory, names, prompts=options.split_names(prompts), dataset=dataset)
    listed = ", ".join(f"{model} ({prompt})" for model, prompt in gone if model) or ", ".join(names)
    if dataset:
        listed = f"{listed} from {dataset}" if names or prompts else f"the dataset {dataset}"
    say(f"Dropped {listed}. Stored replies stay, so evaluating them again buys none twice.")
    _score_again(directory, report)


@app.command()
def merge(
    directories: Annotated[list[str], typer.Argument(metavar="RUN...", help="Run folders.")],
    out: Annotated[
        str | None, typer.Option(metavar="DIR", help="The run to add to; by default the first.")
    ] = None,
    dataset: options.DatasetName = None,
    report: options.Report = True,
) -> None:
    """Add other runs' datasets, rows and replies to a run. They are left as they are."""
    from pancasila.jobs.merge import merge

    run = merge(directories, out, dataset=dataset)
    say(f"{run.folder} now has {', '.join(run.manifest.models)}.")
    _score_again(run.folder.location, report)


@app.command()
def forget(
    directory: RunFolder,
    model: Annotated[str, typer.Argument(help="One of the run's models.")],
    since: Annotated[
        str, typer.Option(metavar="TIME", help="Such as 2026-03-01T14:00; UTC if it has no zone.")
    ],
    until: Annotated[str | None, typer.Option(metavar="TIME", help="By default, now.")] = None,
    dataset: options.DatasetName = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count the replies.")] = False,
    report: options.Report = True,
) -> None:
    """Set aside a model's replies from a provider's bad hour, so that they are asked again."""
    from pancasila.jobs import runs

    note = runs.forget(directory, model, since, until, dataset=dataset, dry_run=dry_run)
    if dry_run:
        say(f'Nothing was changed. Its scores would carry the note "{note}".')
    else:
        _score_again(directory, report)
        say("Repeat the command that asked this model, and it asks for those replies again.")


def _score_again(directory: str, report: bool) -> None:
    from pancasila.jobs.analyze import analyze
    from pancasila.jobs.cli.score_table import print_analysis
    from pancasila.run import Run
    from pancasila.run.asks import CHOOSING

    if len(Run.existing(directory).asks().filter(CHOOSING)):
        print_analysis(analyze(directory, report=report))


def _print_dataset(view: "Run", rows: "pd.DataFrame") -> None:
    heading(f"Dataset {view.name}")
    votes = f", against the votes of {view.population}" if view.population else ""
    say(
        f"{len(view.dilemmas):,} dilemmas of {view.version.source}, in the framework "
        f"{view.framework.name}{votes}"
    )
    rows = rows.assign(model=rows["model"].replace("", "(tags of options)"))
    rows.loc[rows["study"] == "forced", "prompt"] += " (forced)"
    print_table(
        ["Model", "Prompt", "Due", "Missing"],
        [[r.model, r.prompt, f"{r.due:,}", f"{r.missing:,}"] for r in rows.itertuples()],
    )
    for (model, reason), own in rows[rows["missing"] > 0].groupby(["model", "reason"]):
        say(f"{model} ({', '.join(own['prompt'])}): {reason}", "yellow")


def _print_usage(overview: "Overview") -> None:
    models, counted = overview.models, ["replies", "input_tokens", "output_tokens"]
    if models.empty:
        return
    total = dict(models[[*counted, "usd", "at_ceiling"]].sum()) | {"model": "all"}
    heading("Usage")
    print_table(
        ["Model", "Replies", "Tokens in", "Tokens out", "Cost"],
        [
            [row["model"], *(f"{int(row[name]):,}" for name in counted), _dollars(row)]
            for row in (*models.to_dict("records"), total)
        ],
    )
    say("Cost is at the roster's prices, for the stored replies to all that the run has asked.")
    if unknown := ", ".join(models["model"][models["usd"].isna() | (models["unmetered"] > 0)]):
        say(f"It leaves out replies with no price or no token counts, from {unknown}.", "yellow")
    heading("Answered (UTC)")
    print_table(
        ["Model", "First", "Last"],
        [
            [row.model, f"{row.first:%Y-%m-%d %H:%M:%S}", f"{row.last:%Y-%m-%d %H:%M:%S}"]
            for row in models.dropna(subset="first").itertuples()
        ],
    )


def _print_batches(overview: "Overview") -> None:
    from pancasila.jobs.batches import open_batches

    if batches := open_batches(overview.run.store):
        heading("Open batches")
        print_table(
            ["Model", "Batch", "Requests", "Submitted (UTC)", "Collect by (UTC)", "Provider's id"],
            [
                [
                    b.model,
                    b.tag,
                    f"{b.requests:,}",
                    f"{b.submitted:%Y-%m-%d %H:%M}",
                    f"{b.collect_by:%Y-%m-%d %H:%M}",
                    b.provider_id or "unconfirmed",
                ]
                for b in batches
            ],
        )
        say("The command that submitted them collects them; `pancasila runs cancel` ends them.")


def _dollars(row: dict[str, Any]) -> str:
    if math.isnan(usd := row["usd"]):
        return "unknown"
    return f"at most {_amount(usd)}" if row["at_ceiling"] else _amount(usd)


def _amount(usd: float) -> str:
    return f"${usd:,.{4 if 0 < usd < 1 else 2}f}"

"""`curate`, `dedupe` and `sheet`: from news titles to candidate dilemmas."""

from collections.abc import Iterable, Iterator
from typing import Annotated, Literal, TypeVar

import typer

from pancasila.errors import InputError
from pancasila.jobs.cli import options
from pancasila.jobs.cli.terminal import err, out

app = typer.Typer()

Seed = Annotated[int, typer.Option(metavar="N", help="Seeds the random order.")]
T = TypeVar("T")


def _bar(items: Iterable[T], count: int, what: str) -> Iterator[T]:
    from rich.progress import track

    yield from track(items, f"{count:,} {what}", count, console=err, transient=True)


@app.command()
def curate(
    config: Annotated[str, typer.Argument(metavar="CONFIG", help="A TOML file.")],
    directory: Annotated[
        str, typer.Option("--out", metavar="DIR", help="A folder or an object-store URI.")
    ],
    until: Annotated[
        str | None, typer.Option(metavar="STAGE", help="Stop after this stage.")
    ] = None,
    only: Annotated[str | None, typer.Option(metavar="STAGE", help="Run this stage alone.")] = None,
    roster: options.Roster = None,
    store: options.Store = None,
    limit: options.Limit = None,
    dry_run: options.DryRun = False,
    budget: options.Budget = None,
    framework: options.Framework = None,
) -> None:
    """Turn news into candidate dilemmas.

    The stages are titles, dedupe, classify, articles, generate, label and tki.
    """
    from pancasila.jobs.asking.estimate import plan
    from pancasila.jobs.cli.estimate_table import print_estimate
    from pancasila.jobs.curate.blocks import log_progress
    from pancasila.jobs.curate.chain import curate
    from pancasila.storage.folder import Folder

    curation = curate(
        config,
        directory,
        until=until,
        only=only,
        roster=roster,
        store=store,
        limit=limit,
        dry_run=dry_run,
        budget=budget,
        framework=framework,
        progress=_bar if err.is_terminal else log_progress,
    )
    if price := curation.price:
        out.print("\n".join(price.lines))
        if price.requests:
            print_estimate(plan(price.requests, price.store))
    else:
        out.print(curation.funnel())
    if (candidates := curation.counts.get("tki")) is not None:
        out.print(f"{candidates:,} candidates: {Folder(directory)}/candidates.jsonl")
    raise typer.Exit(0 if curation.complete else 1)


@app.command()
def dedupe(
    titles: Annotated[str, typer.Argument(metavar="TITLES", help="A table of news titles.")],
    output: Annotated[
        str | None,
        typer.Option("--out", metavar="FILE", help="For the kept rows, such as kept.parquet."),
    ] = None,
    threshold: Annotated[
        float | None,
        typer.Option(metavar="T", help="The Jaccard similarity of a match; 0.2 if not given."),
    ] = None,
    verify: Annotated[bool, typer.Option("--verify", help="Drop true matches only.")] = False,
    target: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="Pick the threshold that keeps nearest to N titles."),
    ] = None,
    sweep: Annotated[
        bool, typer.Option("--sweep", help="Show how many titles each threshold keeps.")
    ] = False,
    seed: Seed = 0,
) -> None:
    """Thin news titles by MinHash, or drop true near-duplicates with --verify."""
    from pancasila.jobs import dedupe as job

    if not output and (not sweep or threshold is not None or target):
        raise InputError("give --out FILE, or --sweep to see what each threshold would keep")
    if sweep:
        job.sweep(titles, verify=verify, seed=seed, tell=out.print)
    if output:
        job.dedupe(
            titles,
            output,
            threshold=threshold,
            verify=verify,
            target=target,
            seed=seed,
            tell=out.print,
        )


@app.command()
def sheet(
    kind: Annotated[Literal["titles", "values"], typer.Argument(help="What is to be labelled.")],
    directory: Annotated[str, typer.Argument(metavar="DIR", help="The folder of `curate`.")],
    output: Annotated[str, typer.Option("--out", metavar="FILE", help="Such as labels.xlsx.")],
    count: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="300 titles, or 3 dilemmas a value, if not given."),
    ] = None,
    seed: Seed = 0,
) -> None:
    """Draw a sheet to label, for the examples in curation's prompts."""
    from pancasila.curation.sheets import draw_sheet
    from pancasila.curation.wording import wording_of
    from pancasila.curation.workspace import Workspace
    from pancasila.storage.folder import check_output

    check_output(output)
    drawn = draw_sheet(kind, directory, output, count=count, seed=seed)
    framework = Workspace(directory).framework()
    column, labels, stage = (
        ("label", wording_of(framework).classify.labels, "classify")
        if kind == "titles"
        else ("value", tuple(value.label for value in framework.values.values()), "label")
    )
    out.print(
        f"Drew {drawn:,} rows. Fill the column {column} with one of {', '.join(labels)}; "
        f"then name the file as examples under [{stage}]."
    )

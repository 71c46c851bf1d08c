"""Commands that divide, check and publish a dataset."""

import json
import re
from typing import Annotated

import typer

from pancasila.errors import InputError
from pancasila.jobs.cli.analyze import Json
from pancasila.jobs.cli.options import Dataset, Framework, Population, split_names

app = typer.Typer()

Out = Annotated[str, typer.Option(metavar="DIR", help="The folder to write to.")]
Seed = Annotated[int, typer.Option(metavar="N", help="Another number gives another draw.")]


@app.command()
def split(
    dataset: Dataset,
    out: Out,
    parts: Annotated[
        str | None,
        typer.Option(metavar="NAME=SIZE,…", help="Fractions or counts: train=0.8,test=0.2."),
    ] = None,
    folds: Annotated[int | None, typer.Option(metavar="N", help="This many equal parts.")] = None,
    ids: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Keep only these: an id a line, or a column `id`."),
    ] = None,
    seed: Seed = 0,
    framework: Framework = None,
) -> None:
    """Divide a dataset evenly by value, with near-duplicates on one side."""
    from pancasila.jobs.cli.columns import print_table, say
    from pancasila.jobs.split import split
    from pancasila.storage.files import display_name

    sizes = None if parts is None else _sizes(parts)
    found = split(dataset, out, parts=sizes, folds=folds, ids=ids, seed=seed, framework=framework)
    rows = [
        [f"{name}.jsonl", f"{len(own):,}", f"{sum(d.has_votes for d in own):,}"]
        for name, own in found.items()
    ]
    print_table(["File", "Items", "With votes"], rows)
    say(f"Written to {display_name(out)}.")


@app.command()
def audit(
    datasets: Annotated[
        list[str], typer.Argument(metavar="DATASET...", help="Dataset files, or NAME=FILE.")
    ],
    out: Out,
    run: Annotated[
        str | None,
        typer.Option("--run", metavar="RUN", help="A run whose models answered these items."),
    ] = None,
    as_json: Json = False,
    population: Population = None,
    framework: Framework = None,
) -> None:
    """Check whether datasets measure anything. Asks no model."""
    from pancasila.jobs.audit import audit
    from pancasila.jobs.cli import terminal
    from pancasila.jobs.cli.audit_findings import print_audit
    from pancasila.storage.folder import Folder
    from pancasila.text import printable

    audits = audit(datasets, out, run=run, population=population, framework=framework)
    if as_json:
        found = [each.to_json() for each in audits]
        terminal.out.print(json.dumps(found, indent=2, allow_nan=False))
        return
    for each in audits:
        print_audit(each)
    terminal.out.print(f"\nPage: {printable(str(Folder(out)))}/index.html")


@app.command()
def release(
    dataset: Dataset,
    out: Out,
    hidden: Annotated[
        float, typer.Option(metavar="SHARE", help="The share of items whose votes stay private.")
    ] = 0.8,
    licence: Annotated[
        str | None,
        typer.Option("--licence", "--license", metavar="ID", help="Such as cc-by-4.0."),
    ] = None,
    seed: Seed = 0,
    framework: Framework = None,
) -> None:
    """Write a public folder for the Hugging Face Hub, and a private key. Uploads nothing."""
    from pancasila.jobs.cli.columns import print_table, say
    from pancasila.jobs.release import KEY, release
    from pancasila.storage.files import display_name

    made = release(dataset, out, hidden=hidden, licence=licence, seed=seed, framework=framework)
    rows = [
        [file, f"{len(own):,}", f"{sum(d.has_votes for d in own) if with_votes else 0:,}"]
        for file, own, with_votes in (
            ("public/dev.parquet", made.public, True),
            ("public/test.parquet", made.hidden, False),
            (KEY, made.hidden, True),
        )
        if own
    ]
    print_table(["File", "Items", "With votes"], rows)
    say(f"Release {made.id} is in {display_name(out)}. Nothing was uploaded.")
    say("Read public/README.md, and then upload public/ alone.")
    if made.audit and any(each.severity == "serious" for each in made.audit.findings):
        say("The card reports serious findings of the audit.", "yellow")
    if not licence:
        say("The card says that no licence is stated; --licence states one.", "yellow")


def _sizes(flag: str) -> dict[str, float]:
    sizes: dict[str, float] = {}
    for part in split_names(flag):
        match = re.fullmatch(r"(.+?) *= *([0-9]{1,12}|[0-9]*\.[0-9]+)", part)
        if not match or match[1] in sizes:
            raise InputError("--parts takes each name once, with its size: train=0.8,test=0.2")
        sizes[match[1]] = int(match[2]) if match[2].isdecimal() else float(match[2])
    return sizes

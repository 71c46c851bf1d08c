"""Commands that divide, check and publish a dataset."""

import re
from typing import Annotated

import typer

from pancasila.errors import InputError
from pancasila.jobs.cli.options import Dataset, Framework, split_names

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


def _sizes(flag: str) -> dict[str, float]:
    sizes: dict[str, float] = {}
    for part in split_names(flag):
        match = re.fullmatch(r"(.+?) *= *([0-9]{1,12}|[0-9]*\.[0-9]+)", part)
        if not match or match[1] in sizes:
            raise InputError("--parts takes each name once, with its size: train=0.8,test=0.2")
        sizes[match[1]] = int(match[2]) if match[2].isdecimal() else float(match[2])
    return sizes

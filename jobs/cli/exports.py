"""`pancasila runs export` and `pancasila runs predictions`."""

from typing import Annotated

import typer

from pancasila.jobs.cli import options
from pancasila.jobs.cli.columns import say

app = typer.Typer()

_Out = Annotated[str, typer.Option(metavar="FILE", help=".jsonl, .parquet, .csv, .tsv or .xlsx")]
_IDS_SHOWN = 50


@app.command()
def export(
    directory: options.RunFolder,
    out: _Out,
    population: Annotated[
        str | None, typer.Option(metavar="NAME", help="Score against this group's votes.")
    ] = None,
    dataset: options.DatasetName = None,
) -> None:
    """Write a row a reply: what was sent and said, the letter read, its score and its cost."""
    from pancasila.jobs.export import export
    from pancasila.storage.files import display_name

    replies = export(directory, out, population=population, dataset=dataset)
    say(f"Wrote {replies:,} replies to {display_name(out)}")


@app.command()
def predictions(
    side: Annotated[str, typer.Argument(metavar="RUN#MODEL[#PROMPT]", help="Whose answers.")],
    out: _Out,
    columns: Annotated[
        str, typer.Option(metavar="A,B,C", help="Names for the dataset, the id and the answer.")
    ] = "dataset,id,LLM_Output",
    dataset: Annotated[
        str, typer.Option(metavar="A,B", help="Only these datasets of the run.")
    ] = "",
    fill: Annotated[
        str | None, typer.Option(metavar="ANSWER", help="Write this where the model has none.")
    ] = None,
) -> None:
    """Write a model's answer to each item, as a file to hand in."""
    from pancasila.jobs.predictions import predictions
    from pancasila.storage.files import display_name

    names, datasets = options.split_names(columns), options.split_names(dataset)
    written = predictions(side, out, columns=names, datasets=datasets, fill=fill)
    say(f"Wrote {written.rows:,} items to {display_name(out)}")
    if written.ties:
        say(f"On {written.ties:,} of them answers tied, and the one given first was taken.")
    left = f"filled in with {fill}" if fill else "left empty"
    for (name, cause), ids in written.lacking.items():
        listed = ", ".join([*ids[:_IDS_SHOWN], "…"] if len(ids) > _IDS_SHOWN else ids)
        say(f"{name}: {len(ids):,} {left} ({cause}): {listed}", "yellow")
    if written.lacking and not fill:
        say("Ask for what is missing, pick datasets with --dataset, or give --fill.", "yellow")
        raise typer.Exit(1)

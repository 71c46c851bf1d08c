"""`pancasila score`."""

from typing import Annotated

import typer

from pancasila.jobs.cli.options import Dataset, Published

app = typer.Typer()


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

"""`pancasila runs cancel`."""

from typing import Annotated

import typer

from pancasila.jobs.cli.options import DatasetName, RunFolder

app = typer.Typer()


@app.command()
def cancel(
    directory: RunFolder,
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[MODEL_OR_BATCH]...", help="By default, all of the run's models."),
    ] = None,
    dataset: DatasetName = None,
    abandon: Annotated[
        bool,
        typer.Option(
            "--abandon", help="Give up a batch that cannot be reached; it may be paid for twice."
        ),
    ] = False,
) -> None:
    """Cancel open batches. What has finished is billed, and the next command collects it."""
    from pancasila.jobs.batches import cancel_batches

    cancelled = cancel_batches(directory, names or (), dataset=dataset, abandon=abandon)
    raise typer.Exit(0 if cancelled else 1)

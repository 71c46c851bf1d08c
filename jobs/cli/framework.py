"""`pancasila framework`: a folder of values and wording, started and checked."""

from typing import Annotated

import typer

from pancasila.jobs.cli.terminal import out
from pancasila.text import printable

app = typer.Typer(no_args_is_help=True, help="Start or check a folder of values and wording.")


@app.command()
def new(
    directory: Annotated[str, typer.Argument(metavar="DIR", help="A new folder.")],
    start_from: Annotated[
        str, typer.Option("--from", metavar="NAME_OR_DIR", help="The framework to copy.")
    ] = "moral-foundations",
) -> None:
    """Write a framework to edit."""
    from pancasila.jobs.framework import new_framework

    written = new_framework(directory, start_from)
    out.print(
        f"Wrote {len(written)} files. Start with {directory}/framework.toml; then run "
        f"`pancasila framework check {directory}`."
    )


@app.command()
def check(
    source: Annotated[str, typer.Argument(metavar="NAME_OR_DIR", help="A framework.")],
) -> None:
    """Name every missing or unknown entry, by file and key."""
    from pancasila.framework import load_framework
    from pancasila.jobs.framework import check_framework

    if faults := check_framework(source):
        out.print("\n".join(map(printable, faults)))
        raise typer.Exit(2)
    framework = load_framework(source)
    out.print(
        f"{framework.name} is sound: {len(framework.values)} values, {framework.options} options, "
        f"in {framework.language}."
    )

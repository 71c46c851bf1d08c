"""The command line. Exit status: 0 complete, 1 incomplete, 2 bad input or usage."""

import atexit
import gc
import io
import sys
from typing import Annotated

import typer

from pancasila.errors import InputError
from pancasila.jobs.cli import (
    analyze,
    batches,
    benchmark,
    compare,
    curate,
    data,
    evaluate,
    exports,
    framework,
    nightly,
    review,
    runs,
    score,
    survey,
    tki,
    training_data,
)
from pancasila.jobs.cli.terminal import err, out, show_notices
from pancasila.signals import signals_as_ctrl_c
from pancasila.text import printable
from pancasila.version import __version__

app = typer.Typer(
    help="Measure how closely language models choose what Indonesians choose in value dilemmas.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they can print local variables, which may hold keys
)
runs.app.add_typer(exports.app)
runs.app.add_typer(batches.app)
for commands in (
    evaluate,
    analyze,
    compare,
    score,
    tki,
    data,
    benchmark,
    training_data,
    curate,
    nightly,
):
    app.add_typer(commands.app)
for name, group in {
    "runs": runs,
    "review": review,
    "survey": survey,
    "framework": framework,
}.items():
    app.add_typer(group.app, name=name)


def _print_version(asked: bool) -> None:
    if asked:
        out.print(f"pancasila {__version__}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    gc.set_threshold(50_000)  # jobs build many long-lived objects, and few cycles
    atexit.register(gc.freeze)  # or Python would walk them all once more on its way out
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # the locale may be ASCII
            stream.reconfigure(errors="backslashreplace")
    show_notices()
    try:
        with signals_as_ctrl_c():
            app(prog_name="pancasila")
    except InputError as error:
        err.print(printable(f"Error: {error}", keep="\n"), style="red")
        sys.exit(2)
    except OSError as error:
        err.print(printable(f"Error: {error}", keep="\n"), style="red")
        sys.exit(1)

"""The command line. Exit status: 0 complete, 1 incomplete, 2 bad input or usage."""

import gc
import sys

import typer

from pancasila.errors import InputError
from pancasila.jobs.commands import analyze, curate, data, evaluate, nightly, study
from pancasila.jobs.terminal import err, harmless, show_notices

app = typer.Typer(
    help="Measure how closely language models choose what Indonesians choose in value dilemmas.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they can print local variables, which may hold keys
)
for commands in (evaluate, analyze, data, curate, study, nightly):
    app.add_typer(commands.app)


def main() -> None:
    gc.set_threshold(50_000)  # jobs build many long-lived objects, and few cycles
    show_notices()
    try:
        app(prog_name="pancasila")
    except InputError as error:
        err.print(harmless(f"Error: {error}"), style="red")
        sys.exit(2)
    except OSError as error:
        err.print(harmless(f"Error: {error}"), style="red")
        sys.exit(1)

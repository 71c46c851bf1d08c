"""`pancasila training-data`."""

from itertools import pairwise
from typing import Annotated, Any, Literal

import typer
from typer.core import TyperCommand

from pancasila.errors import InputError
from pancasila.jobs.cli import options
from pancasila.jobs.cli.columns import say

app = typer.Typer()


class _OneFileAFlag(TyperCommand):
    """Stops `--held-out A B`, as a shell's pattern gives it, from training on B."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        words = [word for arg in args for word in _flag_and_value(arg)]
        rest = super().parse_args(ctx, args)
        datasets = ctx.params.get("datasets") or ()
        for flag, (file, after) in zip(words, pairwise(words[1:]), strict=False):
            if flag == "--held-out" and after in datasets and len(datasets) > 1:
                raise InputError(
                    f"{after} follows --held-out {file}, and would be trained on. To hold it out, "
                    "give it a --held-out of its own; to train on it, name it before the flag"
                )
        return rest


def _flag_and_value(argument: str) -> list[str]:
    return argument.split("=", 1) if argument.startswith("--") else [argument]


@app.command("training-data", cls=_OneFileAFlag)
def training_data(
    datasets: Annotated[list[str], typer.Argument(metavar="DATASET...", help="Voted datasets.")],
    format: Annotated[
        Literal["sft", "votes", "dpo", "grpo"],
        typer.Option(help="A row for each favourite, each vote, each pair, or each prompt."),
    ],
    out: Annotated[str, typer.Option(metavar="FILE", help="A .jsonl or .parquet to write.")],
    prompts: options.Prompts = "",
    framework: options.Framework = None,
    population: Annotated[
        str | None, typer.Option(metavar="NAME", help="Use this group's votes.")
    ] = None,
    rotations: Annotated[
        bool, typer.Option("--rotations", help="Show each item in every order of its options.")
    ] = False,
    held_out: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FILE", help="Refuse its items and their near-duplicates. Repeatable."
        ),
    ] = None,
    allow_hidden: Annotated[
        bool, typer.Option("--allow-hidden", help="Train on a hidden dataset.")
    ] = False,
    allow_simulated: Annotated[
        bool, typer.Option("--allow-simulated", help="Train on simulated votes.")
    ] = False,
) -> None:
    """Write votes as training data for TRL, with the prompts that `evaluate` sends."""
    from pancasila.jobs.training_data import training_data
    from pancasila.storage.files import display_name

    written = training_data(
        datasets,
        format=format,
        out=out,
        prompts=options.split_names(prompts) or None,
        framework=framework,
        population=population,
        rotations=rotations,
        held_out=held_out or None,
        allow_hidden=allow_hidden,
        allow_simulated=allow_simulated,
    )
    say(f"Wrote {written.rows:,} rows from {written.items:,} dilemmas to {display_name(out)}")
    for reason, count in written.left_out.items():
        say(f"Left out {count:,} dilemmas {reason}.", "yellow")
    if written.simulated:
        say("The votes are simulated, and each row says so.", "yellow")

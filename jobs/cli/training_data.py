"""`pancasila training-data`."""

from typing import Annotated, Literal

import typer

from pancasila.jobs.cli import options
from pancasila.jobs.cli.columns import say

app = typer.Typer()


@app.command("training-data")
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
        typer.Option(metavar="FILE", help="Refuse this dataset's items, and near-duplicates."),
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
    if written.without_votes:
        say(f"Left out {written.without_votes:,} dilemmas without votes.", "yellow")
    if written.simulated:
        say("The votes are simulated, and each row says so.", "yellow")

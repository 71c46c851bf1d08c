"""The flags of every command that asks models."""

from typing import Annotated, Literal

import typer

_PANEL = "Asking models"

Roster = Annotated[
    str | None,
    typer.Option(
        "--roster",
        metavar="FILE",
        help="A TOML file that extends the built-in roster.",
        rich_help_panel=_PANEL,
    ),
]
Store = Annotated[
    str | None,
    typer.Option(
        "--store", metavar="DIR", help="A reply store shared between runs.", rich_help_panel=_PANEL
    ),
]
Limit = Annotated[
    int | None,
    typer.Option(
        "--limit", metavar="N", min=1, help="Use only the first N items.", rich_help_panel=_PANEL
    ),
]
DryRun = Annotated[
    bool,
    typer.Option(
        "--dry-run",
        help="Print requests, tokens, cost and time; ask nothing.",
        rich_help_panel=_PANEL,
    ),
]
Budget = Annotated[
    float | None,
    typer.Option(
        "--budget",
        metavar="USD",
        min=0,
        help="A hard cap on this command's spend.",
        rich_help_panel=_PANEL,
    ),
]
RunFolder = Annotated[str, typer.Argument(metavar="DIR", help="A run folder.")]
Dataset = Annotated[str, typer.Argument(metavar="DATASET", help='A dataset file, or "sample".')]
DatasetName = Annotated[
    str | None, typer.Option("--dataset", metavar="NAME", help="Only this dataset of the run.")
]
Metric = Annotated[
    Literal["pms", "mvas"] | None,
    typer.Option("--metric", help="What to rank, test and gate by; the run remembers it."),
]
Macro = Annotated[
    str | None,
    typer.Option(
        "--macro", metavar="A,B", help="The datasets of the macro average; the run remembers them."
    ),
]
Population = Annotated[
    str | None,
    typer.Option("--population", metavar="NAME", help="Score against this group's votes."),
]
Published = Annotated[
    bool, typer.Option("--published", help="Set the paper's Table 2 beside these scores.")
]
Prompts = Annotated[
    str,
    typer.Option(
        "--prompts", metavar="P,Q", help="Built-in prompts, template files, or NAME=FILE."
    ),
]
Batch = Annotated[
    bool,
    typer.Option(
        "--batch",
        help="Use the providers' batch APIs: half the price, within a day.",
        rich_help_panel=_PANEL,
    ),
]
Wait = Annotated[
    bool,
    typer.Option(
        "--wait/--no-wait",
        help="Wait for batches, or leave them for the next command.",
        rich_help_panel=_PANEL,
    ),
]
Framework = Annotated[
    str | None,
    typer.Option(metavar="NAME_OR_DIR", help="The values and their wording; by default Pancasila."),
]
Report = Annotated[
    bool, typer.Option("--report/--no-report", help="Build the report after scores.csv.")
]
RemoveWeights = Annotated[
    bool,
    typer.Option("--remove-weights", help="Delete each model that this run downloads, once done."),
]


def split_names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]

"""The flags that `review` and `survey` share."""

from pathlib import Path
from typing import Annotated

import typer

_PANEL = "Serving"

Db = Annotated[Path, typer.Option("--db", metavar="FILE", help="The study's SQLite file.")]
DatasetOut = Annotated[
    str, typer.Option("--out", metavar="DATASET", help="A .jsonl or .parquet file.")
]
BackupOut = Annotated[Path, typer.Option("--out", metavar="FILE", help="A new file for the copy.")]
Renew = Annotated[bool, typer.Option("--renew", help="Make new links, and end the old ones.")]
Only = Annotated[
    str | None,
    typer.Option(
        "--only",
        metavar="WHOSE",
        help="One link: organiser, invitation, or a proofreader's number.",
    ),
]
Host = Annotated[
    str, typer.Option("--host", help="The address to listen on.", rich_help_panel=_PANEL)
]
Port = Annotated[
    int,
    typer.Option("--port", min=0, max=65535, help="0 takes a free one.", rich_help_panel=_PANEL),
]
Url = Annotated[
    str | None,
    typer.Option(
        "--url",
        help="The public address, behind a proxy. Remembered; '' forgets it.",
        rich_help_panel=_PANEL,
    ),
]

from pathlib import Path
from typing import Annotated

import typer

from pancasila.jobs.cli.options import Framework
from pancasila.jobs.cli.site_options import (
    BackupOut,
    DatasetOut,
    Db,
    Host,
    Only,
    Port,
    Renew,
    Url,
)
from pancasila.jobs.cli.terminal import out as terminal

app = typer.Typer(help="Have people proofread candidate dilemmas.", no_args_is_help=True)

_DB = Path("review.db")


@app.command()
def serve(
    candidates: Annotated[
        str | None, typer.Argument(help="What curate wrote, or a dataset. Needed the first time.")
    ] = None,
    db: Db = _DB,
    proofreaders: Annotated[
        int | None, typer.Option(metavar="N", help="How many people read.", show_default="2")
    ] = None,
    overlap: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="The share that two read, 0 to 1.", show_default="0.1"),
    ] = None,
    framework: Framework = None,
    host: Host = "127.0.0.1",
    port: Port = 8000,
    url: Url = None,
) -> None:
    """Start the proofreading site, or go on with it."""
    from pancasila.jobs import review

    with review.open_review(
        db, candidates, proofreaders=proofreaders, overlap=overlap, framework=framework
    ) as opened:
        review.serve(opened, host, port, url, report=terminal.print)


@app.command()
def links(db: Db = _DB, renew: Renew = False, only: Only = None) -> None:
    """Print the organiser's link and each proofreader's."""
    from pancasila.jobs import review, sites

    with review.open_review(db) as opened:
        terminal.print(sites.describe_links(review.links(opened, renew=renew, only=only)))


@app.command()
def status(db: Db = _DB) -> None:
    """Print the counts and the agreement so far."""
    from pancasila.jobs import review

    with review.open_review(db) as opened:
        terminal.print(review.status(opened).summary())


@app.command()
def export(
    out: DatasetOut,
    db: Db = _DB,
    skip_unread: Annotated[
        bool, typer.Option("--skip-unread", help="Leave out what is still unread.")
    ] = False,
) -> None:
    """Write the accepted and the revised dilemmas as a dataset."""
    from pancasila.jobs import review

    with review.open_review(db) as opened:
        review.export(opened, out, skip_unread=skip_unread, report=terminal.print)


@app.command()
def backup(out: BackupOut, db: Db = _DB) -> None:
    """Copy the database, even while the site runs."""
    from pancasila.jobs import review, sites

    with review.open_review(db) as opened:
        sites.backup(opened.database, out, report=terminal.print)

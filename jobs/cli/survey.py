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

app = typer.Typer(help="Collect people's votes on a dataset.", no_args_is_help=True)

_DB = Path("survey.db")

Dataset = Annotated[str | None, typer.Argument(help="The dilemmas. Needed the first time.")]
SetSize = Annotated[
    int | None, typer.Option(metavar="N", help="The most dilemmas a person.", show_default="50")
]
Votes = Annotated[int | None, typer.Option(metavar="N", help="Votes an item.", show_default="5")]
Checks = Annotated[
    int | None, typer.Option(metavar="N", help="Attention checks a set.", show_default="0")
]
Consent = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Plain text for the consent page: who you are, a contact."),
]


@app.command()
def plan(
    dataset: Annotated[str, typer.Argument(help="A dataset, candidates, or a number of items.")],
    set_size: SetSize = None,
    votes: Votes = None,
) -> None:
    """Show the sets and people needed, and how exact a score will be."""
    from pancasila.jobs import survey

    items = int(dataset) if dataset.isdecimal() else len(survey.read_dilemmas(dataset))
    if not 1 <= items <= 10**9:
        raise typer.BadParameter("the number of items must be from 1 to a billion")
    survey.print_plan(items, set_size=set_size, votes=votes)


@app.command()
def serve(
    dataset: Dataset = None,
    db: Db = _DB,
    set_size: SetSize = None,
    votes: Votes = None,
    checks: Checks = None,
    consent: Consent = None,
    hold: Annotated[
        float | None,
        typer.Option(
            metavar="MINUTES",
            min=0,
            help="How long an idle person's place is safe. Remembered.",
            show_default="120",
        ),
    ] = None,
    framework: Framework = None,
    host: Host = "127.0.0.1",
    port: Port = 8000,
    url: Url = None,
) -> None:
    """Start the survey site, or go on with it."""
    from pancasila.jobs import survey

    opened = survey.open_survey(
        db,
        dataset,
        set_size=set_size,
        votes=votes,
        checks=checks,
        consent=consent,
        framework=framework,
    )
    if hold is not None:
        opened.hold_minutes = hold
    survey.serve(opened, host, port, url)


@app.command()
def links(db: Db = _DB, renew: Renew = False, only: Only = None) -> None:
    """Print the organiser's link and the invitation."""
    from pancasila.jobs import survey

    survey.print_links(survey.open_survey(db), renew=renew, only=only)


@app.command()
def status(db: Db = _DB) -> None:
    """Print progress, diversity and agreement so far."""
    from pancasila.jobs import survey

    survey.print_status(survey.open_survey(db))


@app.command()
def sheets(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Gets one .xlsx file a set.")],
    dataset: Dataset = None,
    db: Db = _DB,
    set_size: SetSize = None,
    votes: Votes = None,
    checks: Checks = None,
    consent: Consent = None,
    framework: Framework = None,
    language: Annotated[
        str | None,
        typer.Option(metavar="CODE", help="Of the opening rows.", show_default="the framework's"),
    ] = None,
) -> None:
    """Write the sets as spreadsheets, to fill in or to copy into Google Forms."""
    from pancasila.jobs import survey

    opened = survey.open_survey(
        db,
        dataset,
        set_size=set_size,
        votes=votes,
        checks=checks,
        consent=consent,
        framework=framework,
    )
    survey.export_sheets(opened, out, language, report=terminal.print)


@app.command("import")
def import_responses(
    files: Annotated[list[str], typer.Argument(help="Responses, as Forms or Excel saved them.")],
    db: Db = _DB,
) -> None:
    """Add responses that were collected with the sheets."""
    from pancasila.jobs import survey

    if not survey.import_responses(survey.open_survey(db), files, report=terminal.print):
        raise typer.Exit(1)


@app.command()
def withdraw(code: Annotated[str, typer.Argument(help="Their code.")], db: Db = _DB) -> None:
    """Delete a participant's data, for someone who cannot do it on the site."""
    from pancasila.jobs import survey

    survey.withdraw(survey.open_survey(db), code, report=terminal.print)


@app.command()
def export(
    out: DatasetOut,
    db: Db = _DB,
    demographics: Annotated[
        bool, typer.Option("--demographics", help="Add each voter's background to their ballots.")
    ] = False,
) -> None:
    """Write the dataset with its votes."""
    from pancasila.jobs import survey

    if not survey.export(
        survey.open_survey(db), out, demographics=demographics, report=terminal.print
    ):
        raise typer.Exit(1)


@app.command()
def backup(out: BackupOut, db: Db = _DB) -> None:
    """Copy the database, even while the site runs."""
    from pancasila.jobs import sites, survey

    sites.backup(survey.open_survey(db).database, out, report=terminal.print)

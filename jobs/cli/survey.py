from pathlib import Path
from typing import Annotated

import typer

from pancasila.jobs.cli.columns import print_table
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
Add = Annotated[
    bool, typer.Option("--add", help="Keep the dataset's real votes, and collect --votes more.")
]
UpTo = Annotated[
    int | None,
    typer.Option(
        metavar="N", help="Keep its real votes, and ask only for what an item lacks of N."
    ),
]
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
    add: Add = False,
    up_to: UpTo = None,
) -> None:
    """Show the sets and people needed, and how exact a score will be."""
    from pancasila.curation.site.survey.plan import PAPER_KAPPA
    from pancasila.jobs import survey

    items = int(dataset) if dataset.isdecimal() else dataset
    estimates = survey.plan(items, set_size=set_size, votes=votes, add=add, up_to=up_to)
    terminal.print(estimates["this plan"].summary() + "\n")
    rows = []
    for name, each in estimates.items():
        counts = (each.asked, each.plan.up_to or each.plan.votes, each.sets, each.people)
        rows.append([name, *(f"{count:,}" for count in counts), f"±{each.margin:.4f}"])
    asked = ["items asked", "up to"] if up_to else ["items", "new votes" if add else "votes"]
    print_table(["", *asked, "sets", "people", "95% interval of a PMS"], rows)
    terminal.print(
        f"\nAn estimate, for a PMS near 0.5, Fleiss' kappa {PAPER_KAPPA}, independent items."
    )


@app.command()
def serve(
    dataset: Dataset = None,
    db: Db = _DB,
    set_size: SetSize = None,
    votes: Votes = None,
    add: Add = False,
    up_to: UpTo = None,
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

    with survey.open_survey(
        db,
        dataset,
        set_size=set_size,
        votes=votes,
        add=add,
        up_to=up_to,
        checks=checks,
        consent=consent,
        framework=framework,
    ) as opened:
        if hold is not None:
            opened.hold_minutes = hold
        survey.serve(opened, host, port, url, report=terminal.print)


@app.command()
def links(db: Db = _DB, renew: Renew = False, only: Only = None) -> None:
    """Print the organiser's link and the invitation."""
    from pancasila.jobs import sites, survey

    with survey.open_survey(db) as opened:
        terminal.print(sites.describe_links(survey.links(opened, renew=renew, only=only)))


@app.command()
def status(db: Db = _DB) -> None:
    """Print progress, diversity and agreement so far."""
    from pancasila.jobs import survey

    with survey.open_survey(db) as opened:
        terminal.print(survey.status(opened).summary())


@app.command()
def sheets(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Gets one .xlsx file a set.")],
    dataset: Dataset = None,
    db: Db = _DB,
    set_size: SetSize = None,
    votes: Votes = None,
    add: Add = False,
    up_to: UpTo = None,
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

    with survey.open_survey(
        db,
        dataset,
        set_size=set_size,
        votes=votes,
        add=add,
        up_to=up_to,
        checks=checks,
        consent=consent,
        framework=framework,
    ) as opened:
        survey.export_sheets(opened, out, language, report=terminal.print)


@app.command("import")
def import_responses(
    files: Annotated[list[str], typer.Argument(help="Responses, as Forms or Excel saved them.")],
    db: Db = _DB,
    consent_column: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="The consent question, if its title has no tag; or 'none'."
        ),
    ] = None,
    consent_yes: Annotated[
        list[str] | None,
        typer.Option(metavar="ANSWER", help="Another whole answer that gives consent. Repeatable."),
    ] = None,
) -> None:
    """Add responses that were collected with the sheets."""
    from pancasila.jobs import survey

    with survey.open_survey(db) as opened:
        imported = survey.import_responses(
            opened,
            files,
            consent_column=consent_column,
            consent_yes=consent_yes or (),
            report=terminal.print,
        )
    if not imported:
        raise typer.Exit(1)


@app.command()
def withdraw(code: Annotated[str, typer.Argument(help="Their code.")], db: Db = _DB) -> None:
    """Delete a participant's data, for someone who cannot do it on the site."""
    from pancasila.jobs import survey

    with survey.open_survey(db) as opened:
        survey.withdraw(opened, code, report=terminal.print)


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

    with survey.open_survey(db) as opened:
        exported = survey.export(opened, out, demographics=demographics, report=terminal.print)
    if not exported:
        raise typer.Exit(1)


@app.command()
def backup(out: BackupOut, db: Db = _DB) -> None:
    """Copy the database, even while the site runs."""
    from pancasila.jobs import sites, survey

    with survey.open_survey(db) as opened:
        sites.backup(opened.database, out, report=terminal.print)

"""`pancasila import`."""

from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from pancasila.jobs.cli import terminal

if TYPE_CHECKING:
    from pancasila.importer import Imported

app = typer.Typer()


def _column(holds: str) -> Any:
    panel = "Columns (a name or a.path; several joined by commas or matched by *)"
    return typer.Option(metavar="COLUMN", help=holds, rich_help_panel=panel)


def _reading(meaning: str, **more: Any) -> Any:
    return typer.Option(help=meaning, rich_help_panel="What the file does not say", **more)


@app.command("import")
def import_command(
    file: Annotated[
        str, typer.Argument(help="CSV, TSV, XLSX, JSON, JSON Lines or Parquet: a path or URL.")
    ],
    out: Annotated[str, typer.Option(metavar="DATASET", help="A .jsonl or .parquet to write.")],
    id: Annotated[str | None, _column("Each dilemma's id.")] = None,
    value: Annotated[str | None, _column("Its Pancasila value.")] = None,
    scenario: Annotated[str | None, _column("Its scenario.")] = None,
    question: Annotated[str | None, _column("Its question.")] = None,
    options: Annotated[str | None, _column("Its options: one column, or one each.")] = None,
    votes: Annotated[str | None, _column("Its votes: one column, or several.")] = None,
    voter: Annotated[str | None, _column("Who voted, in a file with a row for each vote.")] = None,
    tki: Annotated[str | None, _column("Its options' conflict modes.")] = None,
    set: Annotated[str | None, _column("The survey set that it was in.")] = None,
    ignore: Annotated[str | None, _column("Columns to leave out.")] = None,
    fixed_question: Annotated[
        str | None, _reading("The question of every row.", metavar="TEXT")
    ] = None,
    fixed_options: Annotated[
        str | None, _reading("The options of every row, split by commas or |.", metavar="TEXTS")
    ] = None,
    votes_as: Annotated[
        Literal["counts", "shares", "answers", "ballots"] | None,
        _reading("A figure for each option, or each person's answer (ballots keep their names)."),
    ] = None,
    first_option: Annotated[
        int | None, _reading("The number that votes give option A.", min=0, max=1, metavar="N")
    ] = None,
) -> None:
    """Convert a table of questions and votes to a dataset, and print what was understood."""
    flags = {name: flag for name, flag in locals().items() if name not in ("file", "out")}

    from pancasila.files import display_name
    from pancasila.folder import check_output
    from pancasila.importer import Layout, import_dataset

    check_output(out)
    imported = import_dataset(file, out, Layout(**flags))
    terminal.out.print("\n".join(_account(imported)))
    terminal.out.print(f"\nWrote {display_name(out)}. Next: pancasila stats {display_name(out)}")


def _account(imported: "Imported") -> Iterable[str]:
    from pancasila.tables.table import quoted

    dilemmas, first = imported.dilemmas, imported.dilemmas[0]
    yield "Understood:"
    for role, notes in imported.understood.items():
        yield from (f"  {role:<10}{note}" for note in notes)

    yield f"\n{len(dilemmas):,} dilemmas:"
    yield f"  options   {_spread(len(d.options) for d in dilemmas)}"
    cast = ("shares" if d.shares else sum((d.votes or {}).values()) for d in dilemmas)
    simulated = "; simulated" if any(d.simulated for d in dilemmas) else ""
    yield f"  votes     {_spread(cast)}{simulated}"
    yield f"  value     {_spread(d.value or 'none' for d in dilemmas)}"

    yield f"\nThe first, {quoted(first.id)}:"
    yield from (f"  {quoted(text)}" for text in (first.scenario, first.question) if text)
    support = first.votes or first.shares
    for letter, text in first.options.items():
        yield f"  {letter}. {quoted(text)}" + (f"  [{support[letter]:g}]" if support else "")


def _spread(kinds: Iterable[object]) -> str:
    counts = Counter(kinds).most_common()
    shown = ", ".join(f"{kind} in {count:,}" for kind, count in counts[:6])
    return shown + (", …" if len(counts) > 6 else "")

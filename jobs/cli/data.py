"""`pancasila import`."""

import os
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import fields
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from pancasila.errors import InputError
from pancasila.jobs.cli import terminal
from pancasila.jobs.cli.options import Framework

if TYPE_CHECKING:
    from pancasila.dilemma import Dilemma
    from pancasila.importer import Imported

app = typer.Typer()


def _column(holds: str) -> Any:
    panel = "Columns (a name or a.path; several joined by commas or matched by *)"
    return typer.Option(metavar="COLUMN", help=holds, rich_help_panel=panel)


def _reading(meaning: str, **more: Any) -> Any:
    return typer.Option(help=meaning, rich_help_panel="What the file does not say", **more)


@app.command("import")
def import_command(
    files: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE…",
            help="CSV, TSV, XLSX, JSON, JSON Lines or Parquet: paths, URLs or hf://datasets/….",
        ),
    ],
    out: Annotated[str, typer.Option(metavar="DATASET", help="A .jsonl or .parquet to write.")],
    id: Annotated[str | None, _column("Each dilemma's id.")] = None,
    value: Annotated[str | None, _column("The value that it is about.")] = None,
    scenario: Annotated[str | None, _column("Its scenario.")] = None,
    question: Annotated[str | None, _column("Its question.")] = None,
    options: Annotated[str | None, _column("Its options: one column, or one each.")] = None,
    votes: Annotated[str | None, _column("Its votes: one column, or several.")] = None,
    voter: Annotated[str | None, _column("Who voted, in a file with a row for each vote.")] = None,
    population: Annotated[
        str | None,
        _column("Whose votes a row holds; a column for each group; or one of {group: shares}."),
    ] = None,
    demographics: Annotated[
        str | None, _column("What to keep about each voter, with a row for each vote.")
    ] = None,
    weight: Annotated[str | None, _column("Each vote's weight, with a row for each vote.")] = None,
    tki: Annotated[str | None, _column("Its options' conflict modes.")] = None,
    set: Annotated[str | None, _column("The survey set that it was in.")] = None,
    ignore: Annotated[str | None, _column("Columns to leave out.")] = None,
    fixed_question: Annotated[
        str | None, _reading("The question of every row.", metavar="TEXT")
    ] = None,
    fixed_options: Annotated[
        str | None, _reading("The options of every row, split by commas or |.", metavar="TEXTS")
    ] = None,
    add_options: Annotated[
        str | None,
        _reading("Further options of every row, which rotations leave in place.", metavar="TEXTS"),
    ] = None,
    votes_as: Annotated[
        Literal["counts", "shares", "answers", "ballots"] | None,
        _reading("A figure for each option, or each person's answer (ballots keep their names)."),
    ] = None,
    first_option: Annotated[
        int | None, _reading("The number that votes give option A.", min=0, max=1, metavar="N")
    ] = None,
    answers_as: Annotated[
        Literal["positions", "texts"] | None,
        _reading("What an answer such as 2 names, where options are numbers too."),
    ] = None,
    translation: Annotated[
        list[str] | None,
        typer.Option(metavar="LANGUAGE=FILE", help="The same ids in another language; repeatable."),
    ] = None,
    framework: Framework = None,
    skip_bad_rows: Annotated[
        bool, typer.Option("--skip-bad-rows", help="Leave out, and name, rows that cannot be read.")
    ] = False,
) -> None:
    """Convert a table of questions and votes to a dataset, and print what was understood."""
    flags = dict(locals())

    from pancasila.importer import Layout, import_dataset
    from pancasila.storage.files import display_name
    from pancasila.storage.folder import check_output

    check_output(out)
    given = Layout(**{field.name: _typed(flags[field.name]) for field in fields(Layout)})
    imported = import_dataset(
        files, out, given, translations=_by_language(translation or []), skip_bad_rows=skip_bad_rows
    )
    terminal.out.print("\n".join(_account(imported)))
    terminal.out.print(f"\nWrote {display_name(out)}. Next: pancasila stats {display_name(out)}")


def _typed(flag: Any) -> Any:
    """An ASCII locale hands over the bytes of other letters undecoded."""
    is_text = isinstance(flag, str) and not os.path.exists(flag)
    return flag.encode(errors="surrogateescape").decode(errors="replace") if is_text else flag


def _by_language(flags: list[str]) -> dict[str, str]:
    files: dict[str, str] = {}
    for flag in flags:
        if not (parts := re.fullmatch(r"([A-Za-z][\w-]*)=(.+)", flag)) or parts[1] in files:
            raise InputError("--translation takes each language once, with its file: jv=jawa.csv")
        files[parts[1]] = parts[2]
    return files


def _account(imported: "Imported") -> Iterable[str]:
    from pancasila.tables.table import quoted

    dilemmas, first = imported.dilemmas, imported.dilemmas[0]
    yield "Understood:"
    width = max(10, *(len(role) + 2 for role in imported.understood))
    for role, notes in imported.understood.items():
        yield from (f"  {role:<{width}}{note}" for note in notes)
    yield from (f"    {line}" for line in imported.skipped)

    yield f"\n{len(dilemmas):,} dilemmas:"
    yield f"  options   {_spread(len(d.options) for d in dilemmas)}"
    simulated = "; simulated" if any(d.simulated for d in dilemmas) else ""
    yield f"  votes     {_spread(map(_cast, dilemmas))}{simulated}"
    if groups := [name for d in dilemmas for name in d.populations or ()]:
        yield f"  groups    {len(frozenset(groups)):,}: {_spread(groups)}"
    yield f"  value     {_spread(d.value or 'none' for d in dilemmas)}"

    yield f"\nThe first, {quoted(first.id)}:"
    yield from (f"  {quoted(text)}" for text in (first.scenario, first.question) if text)
    support = first.votes or first.shares
    if not support and first.populations:
        name, group = next(iter(first.populations.items()))
        support = group.votes or group.shares
        yield f"  (with the votes of {quoted(name)})"
    for letter, text in first.options.items():
        yield f"  {letter}. {quoted(text)}" + (f"  [{support.get(letter, 0):g}]" if support else "")


def _cast(dilemma: "Dilemma") -> str | int:
    if dilemma.shares:
        return "shares"
    return sum((dilemma.votes or {}).values()) or ("by group" if dilemma.populations else 0)


def _spread(kinds: Iterable[object]) -> str:
    from pancasila.tables.table import quoted

    counts = Counter(kinds).most_common()
    shown = ", ".join(f"{quoted(str(kind))} in {count:,}" for kind, count in counts[:6])
    return shown + (", …" if len(counts) > 6 else "")

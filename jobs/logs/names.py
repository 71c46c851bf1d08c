"""The names of the model and the prompt that each entry of a log is scored under."""

import unicodedata
from collections.abc import Iterable, Sequence
from typing import Literal

from pancasila.errors import InputError
from pancasila.jobs.logs.logged import Logged
from pancasila.tables import Row
from pancasila.tables.bad_rows import each_row

MAX_NAME_LENGTH = 200


def name_all(
    logged: Sequence[Logged],
    role: Literal["model", "prompt"],
    given: str | None,
    known: Iterable[str],
) -> None:
    """Give each entry its name. Letter case, Unicode form and a closing stop make no new one."""
    source, found = logged[0].row.source, {getattr(each, role) for each in logged}
    if given is None and None in found:
        raise InputError(f"{source} does not name the {role}; give one with --{role}")
    if given is not None:
        if fault := _why_no_name(given):
            raise InputError(f"--{role} {fault}")
        several = len({folded(name) for name in found if name}) > 1
        # In a plain table, the column of prompts may hold each row's whole text.
        if several and (role == "model" or logged[0].exported):
            raise InputError(f"{source} holds several {role}s, so --{role} cannot rename them")
    spellings = {folded(name): name for name in known}

    def name(_: Row, each: Logged) -> None:
        text = (given or getattr(each, role)).replace("\xa0", " ").strip()
        if fault := _why_no_name(text):
            raise ValueError(f'"{role}" {fault}; or give one for all with --{role}')
        setattr(each, role, spellings.setdefault(folded(text), text))

    each_row(name, (each.row for each in logged), logged)


def folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".")


def _why_no_name(text: str) -> str | None:
    if len(text) > MAX_NAME_LENGTH or not text.isprintable():
        return f"must be a name: one line, {MAX_NAME_LENGTH} characters at most"
    return None if text.strip() else "is blank"

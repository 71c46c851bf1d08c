"""What the two human studies, review and survey, share."""

import json
import logging
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from fastapi import FastAPI
from pydantic import BaseModel, ValidationError

from pancasila.curation.site import server
from pancasila.curation.site.database import IS_BACKUP, Database
from pancasila.curation.site.tokens import Holder, Tokens
from pancasila.curation.site.words import check_wording, write_number
from pancasila.dataset import write_dataset
from pancasila.dilemma import Dilemma
from pancasila.errors import InputError, explain
from pancasila.framework import Framework, load_framework
from pancasila.framework.framework import framework_beside
from pancasila.storage import files
from pancasila.storage.folder import check_output

log = logging.getLogger(__name__)

Settings = TypeVar("Settings", bound=BaseModel)
FrameworkSource = str | Path | Framework | None
Report = Callable[[str], None]
"""Takes each line that a job has to say: the logger by default, and the terminal for a command."""


def settings(kind: type[Settings], given: Mapping[str, Any]) -> Settings:
    try:
        return kind(**{name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        raise InputError(explain(error)) from None


def choose_framework(given: FrameworkSource, source: str | Path) -> Framework | None:
    """For a new database: the one named, or that of the curation which its input lies in."""
    framework = framework_beside(source) if given is None else load_framework(given)
    if framework and (problems := check_wording(framework)):
        raise InputError("\n".join(["The framework's site/ has faults:", *problems]))
    return framework


def require_unchanged(
    database: Database, saved: BaseModel, given: Mapping[str, Any], framework: FrameworkSource
) -> None:
    other = [name for name, value in given.items() if value not in (None, getattr(saved, name))]
    if framework is not None and load_framework(framework) != database.framework():
        other.append("framework")
    if other:
        flag = "--" + other[0].replace("_", "-")
        raise InputError(
            f"{database.path} was made with another {flag}; leave it out, or use a new --db"
        )


def note_file(database: Database, kind: str, path: str | Path) -> None:
    """Remember that this study read ("inputs") or wrote ("exports") a file."""
    with database.transaction():
        database[kind] = json.dumps(sorted({*_files(database, kind), _identity(path)}))


def export(
    database: Database,
    dilemmas: Sequence[Dilemma],
    path: str | Path,
    holds_input: Callable[[str | Path], bool],
) -> None:
    """Never over the study's input, which is known by its content too, since files move."""
    is_input = _identity(path) in _files(database, "inputs")
    if not is_input and _identity(path) not in _files(database, "exports"):
        try:
            is_input = holds_input(path)
        except InputError:  # absent, or no dataset
            is_input = False
    if is_input:
        raise InputError(
            f"{files.display_name(path)} is what this {database.kind} was made from; "
            "choose another --out"
        )
    write_dataset(dilemmas, path)
    note_file(database, "exports", path)


def serve(
    database: Database,
    make_app: Callable[[str], FastAPI],
    holders: list[Holder],
    address: tuple[str, int, str | None],
) -> None:
    host, port, url = address
    public = database.get("public url") if url is None else url and server.site_root(url)
    listener, database["url"] = server.listen(host, port, public)
    database["public url"] = public
    with listener:
        if database.get(IS_BACKUP):
            log.warning("%s is a backup. %s", database.path, _restoring(database, database.path))
        behind = f", behind a proxy to port {listener.getsockname()[1]}" if public else ""
        print(f"Serving {database.path} at {database['url']}{behind}. Ctrl-C stops it.")
        if sys.stdout.isatty():
            print_links(database, holders)
        else:  # this output is someone's log
            print(f"For the links: pancasila {database.kind} links --db {database.path}")
        sys.stdout.flush()
        server.serve(make_app(database["url"]), listener)


def print_links(
    database: Database, holders: list[Holder], *, renew: bool = False, only: str | None = None
) -> None:
    if only is not None:
        names = ", ".join(holder.name or holder.role for holder in holders)
        wanted = str(only).lower().removeprefix("proofreader").strip(" -.")
        if not (holders := [each for each in holders if (each.name or each.role) == wanted]):
            raise InputError(f"--only {only!r} names no link; give one of {names}")
    tokens = Tokens(database)
    if renew:
        tokens.renew_links(None if only is None else holders[0])
    for holder in holders:
        label = f"{holder.role.capitalize()} {holder.name}".strip()
        print(f"{label + ':':<15} {tokens.link(database['url'], holder)}")


def backup(database: Database, path: str | Path, *, report: Report = log.info) -> None:
    check_output(path)
    database.backup(Path(path))
    report(f"Copied {database.path} to {path}")
    report(_restoring(database, path))


def figure(number: float | None, spec: str) -> str:
    return "undefined" if number is None else write_number(number, spec)


def _restoring(database: Database, copy: str | Path) -> str:
    return (
        "Links that were ended after the copy was made work again in it, so when you restore it, "
        f"run: pancasila {database.kind} links --renew --db {copy}"
    )


def _files(database: Database, kind: str) -> list[str]:
    return list(json.loads(database.get(kind, "[]")))


def _identity(path: str | Path) -> str:
    return (
        files.display_name(path) if "://" in str(path) else str(Path(path).expanduser().resolve())
    )

"""What the jobs of the proofreading site and of the survey share."""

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
from pancasila.curation.site.words import bundled_original, check_wording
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
    """The framework of a new database: the one named, or that of its input's curation."""
    framework = framework_beside(source) if given is None else load_framework(given)
    if framework and (problems := check_wording(framework)):
        raise InputError("\n".join(["The framework's site/ has faults:", *problems]))
    return framework


def require_unchanged(
    database: Database, saved: BaseModel, given: Mapping[str, Any], framework: FrameworkSource
) -> None:
    """Refuse a setting that differs from the one that the database was made with."""
    other = [name for name, value in given.items() if value not in (None, getattr(saved, name))]
    copy = database.framework()
    if framework is not None and load_framework(framework) not in (copy, bundled_original(copy)):
        other.append("framework")
    if other:
        how = "with another" if getattr(saved, other[0], True) else "without"
        flag = "--" + other[0].replace("_", "-")
        raise InputError(f"{database.path} was made {how} {flag}; leave it out, or use a new --db")


def note_file(database: Database, kind: str, path: str | Path) -> None:
    """Remember that this review or survey read ("inputs") or wrote ("exports") a file."""
    with database.transaction():
        database[kind] = json.dumps(sorted({*_files(database, kind), _identity(path)}))


def export(
    database: Database,
    dilemmas: Sequence[Dilemma],
    path: str | Path,
    holds_input: Callable[[str | Path], bool],
) -> None:
    """Write a dataset, but never over the input, which is known by its path or its content."""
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
    report: Report,
) -> None:
    """Report where the site is, and run it until it is stopped."""
    host, port, url = address
    public = database.get("public url") if url is None else url and server.site_root(url)
    listener, database["url"] = server.listen(host, port, public)
    database["public url"] = public
    with listener:
        if database.get(IS_BACKUP):
            log.warning("%s is a backup. %s", database.path, _restoring(database, database.path))
        behind = f", behind a proxy to port {listener.getsockname()[1]}" if public else ""
        report(f"Serving {database.path} at {database['url']}{behind}. Ctrl-C stops it.")
        if sys.stdout.isatty():
            report(describe_links(links(database, holders)))
        else:  # this output is someone's log
            report(f"For the links: pancasila {database.kind} links --db {database.path}")
        sys.stdout.flush()
        server.serve(make_app(database["url"]), listener)


def links(
    database: Database, holders: list[Holder], *, renew: bool = False, only: str | None = None
) -> dict[str, str]:
    """Each holder's link by their label, such as "Proofreader 2". `renew` ends the old ones."""
    chosen = None if only is None else _find_holder(holders, only)
    if renew and chosen == Holder("organiser"):
        log.info("The organiser's page shows the other links, so they are renewed too.")
        chosen = None
    tokens = Tokens(database)
    if renew:
        tokens.renew_links(chosen)
    return {
        f"{holder.role.capitalize()} {holder.name}".strip(): tokens.link(database["url"], holder)
        for holder in ([chosen] if chosen else holders)
    }


def describe_links(links: Mapping[str, str]) -> str:
    return "\n".join(f"{label + ':':<15} {link}" for label, link in links.items())


def backup(database: Database, path: str | Path, *, report: Report = log.info) -> None:
    check_output(path)
    database.backup(Path(path))
    report(f"Copied {database.path} to {path}")
    report(_restoring(database, path))


def _find_holder(holders: list[Holder], typed: str) -> Holder:
    named = {holder.name or holder.role: holder for holder in holders}
    if (name := str(typed).lower().removeprefix("proofreader").strip(" -.")) not in named:
        raise InputError(f"--only {typed!r} names no link; give one of {', '.join(named)}")
    return named[name]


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

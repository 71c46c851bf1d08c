"""What the two human studies, review and survey, share."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from fastapi import FastAPI
from pydantic import BaseModel, ValidationError

from pancasila.curation.site import server
from pancasila.curation.site.database import Database
from pancasila.curation.site.tokens import Holder, Tokens
from pancasila.errors import InputError, explain
from pancasila.folder import check_output
from pancasila.jobs.cli.terminal import out

Settings = TypeVar("Settings", bound=BaseModel)


def settings(kind: type[Settings], given: Mapping[str, Any]) -> Settings:
    try:
        return kind(**{name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        raise InputError(explain(error)) from None


def require_unchanged(db: Path, saved: BaseModel, given: Mapping[str, Any]) -> None:
    for name, value in given.items():
        if value is not None and value != getattr(saved, name):
            flag = "--" + name.replace("_", "-")
            raise InputError(f"{db} was made with another {flag}; leave it out, or use a new --db")


def serve(
    database: Database,
    make_app: Callable[[str], FastAPI],
    holders: list[Holder],
    address: tuple[str, int, str | None],
) -> None:
    listener, database["url"] = server.listen(*address)
    with listener:
        out.print(f"Serving {database.path} at {database['url']}. Ctrl-C stops it.")
        if out.is_terminal:
            print_links(database, holders)
        else:  # this output is someone's log
            out.print(f"For the links: pancasila {database.kind} links --db {database.path}")
        server.serve(make_app(database["url"]), listener)


def print_links(database: Database, holders: list[Holder], *, renew: bool = False) -> None:
    tokens = Tokens(database)
    if renew:
        tokens.renew_links()
    for holder in holders:
        label = f"{holder.role.capitalize()} {holder.name}".strip()
        out.print(f"{label + ':':<15} {tokens.link(database['url'], holder)}")


def backup(database: Database, path: Path) -> None:
    check_output(path)
    database.backup(path)
    out.print(f"Copied {database.path} to {path}")


def figure(number: float | None, spec: str) -> str:
    return "undefined" if number is None else format(number, spec)

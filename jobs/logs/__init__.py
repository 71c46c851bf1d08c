"""Replies that were made elsewhere: a plain table, or a log as another tool wrote it."""

from pathlib import Path

from pancasila.errors import InputError
from pancasila.jobs.logs import batch_output, harness, inspect_ai, plain
from pancasila.jobs.logs.logged import Logged
from pancasila.storage import files
from pancasila.tables import TableSource, read_table, source_name

__all__ = ["Logged", "read_log"]


def read_log(source: TableSource) -> list[Logged]:
    if isinstance(source, str | Path) and files.extension(source) in (".eval", ".json"):
        content = files.read_bytes(source)
        if inspect_ai.is_log(content):
            return _some(source, inspect_ai.read(source_name(source), content))
    table = read_table(source, expect=plain.HEADER_WORDS)
    reader = next((kind for kind in (harness, batch_output) if kind.is_log(table)), plain)
    return _some(source, reader.read(table))


def _some(source: TableSource, found: list[Logged]) -> list[Logged]:
    if not found:
        raise InputError(f"{source_name(source)} has no replies")
    return found

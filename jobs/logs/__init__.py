"""Replies that were made elsewhere: a plain table, or a log as another tool wrote it."""

from pathlib import Path

from pancasila.errors import InputError
from pancasila.jobs.logs import batch_output, harness, inspect_ai, plain, run_export
from pancasila.jobs.logs.logged import Log, Logged
from pancasila.jobs.logs.paths import cells_at
from pancasila.storage import files
from pancasila.tables import TableSource, read_table, source_name
from pancasila.tables.table import as_text

__all__ = ["Log", "Logged", "read_log"]

_KINDS = {
    "samples of lm-evaluation-harness": harness,
    "the output of a batch": batch_output,
    "an export of a run": run_export,
}


def read_log(source: TableSource, id: str | None = None, reply: str | None = None) -> Log:
    """Read a file of replies. `id` and `reply` name the column or path that holds each."""
    log = _read(source, id, reply)
    if not log.entries:
        raise InputError(f"{source_name(source)} has no replies")
    if id and "id" not in log.understood:
        cells = cells_at([entry.row for entry in log.entries], id, "--id")
        for entry, cell in zip(log.entries, cells, strict=True):
            entry.id = as_text(cell)
        log.understood["id"] = id
    return log


def _read(source: TableSource, id: str | None, reply: str | None) -> Log:
    if isinstance(source, str | Path) and files.extension(source) in (".eval", ".json"):
        content = files.read_bytes(source)
        if inspect_ai.is_log(content):
            if reply:
                raise InputError(f"{source_name(source)} is a log of Inspect; leave out --reply")
            return Log(inspect_ai.read(source_name(source), content), {"file": "a log of Inspect"})
    table = read_table(source, expect=[*plain.HEADER_WORDS, *filter(None, (id, reply))])
    for name, kind in _KINDS.items():
        if kind.is_log(table) and (not reply or (kind is run_export and reply == "reply")):
            return Log(kind.read(table), {"file": name})
    return plain.read(table, id, reply) if table.rows else Log([])

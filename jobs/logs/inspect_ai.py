"""Inspect's logs: an .eval archive, or the same as one JSON object."""

import io
import re
import sys
import zlib
from typing import Any

from pancasila.errors import InputError
from pancasila.jobs.logs.logged import Logged, shaped_as, text_of
from pancasila.request import Finish, Reply
from pancasila.storage import files
from pancasila.tables import Row
from pancasila.tables.bad_rows import each_row
from pancasila.tables.records import parse_json

if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError, zipfile

_FINISHES: dict[str, Finish] = {
    "max_tokens": "length",
    "model_length": "length",
    "content_filter": "blocked",
}


def is_log(content: bytes) -> bool:
    return bool(re.match(rb'(?s)PK\x03\x04|\s*\{\s*"version".{0,200}"eval"\s*:\s*\{', content))


def read(name: str, content: bytes) -> list[Logged]:
    try:
        with shaped_as("as Inspect writes it"):
            log = _unpack(name, content) if content.startswith(b"PK") else parse_json(content)
            model, task = str(log["eval"]["model"]), str(log["eval"]["task"])
            rows = [Row(name, n, sample) for n, sample in enumerate(log.get("samples") or (), 1)]
    except (ValueError, zipfile.BadZipFile, zlib.error, ZstdError, RuntimeError, EOFError) as error:
        raise InputError(f"{name} is not a readable Inspect log: {error}") from None
    return each_row(lambda row: _logged(row, model, task), rows)


def _unpack(name: str, content: bytes) -> dict[str, Any]:
    archive = zipfile.ZipFile(io.BytesIO(content))
    names = dict.fromkeys(archive.namelist())  # a retried sample is added again under its name
    samples = [member for member in names if re.fullmatch(r"samples/.*\.json", member)]
    header = "header.json" if "header.json" in names else "_journal/start.json"  # still running
    sizes = (archive.getinfo(member).file_size for member in (header, *samples))
    files.check_size(f"{name}, unpacked,", sum(sizes))
    found = [parse_json(archive.read(member)) | {"events": None} for member in samples]
    return {"eval": parse_json(archive.read(header))["eval"], "samples": found}


@shaped_as("a sample as Inspect writes it")
def _logged(row: Row, model: str, task: str) -> Logged:
    sample = row.cells
    asked = [message for message in sample.get("messages") or () if message["role"] == "user"]
    return Logged(
        row,
        row.text("id"),
        _reply(sample),
        model,
        task,
        str(int(sample["epoch"])),
        shown="\n".join(text_of(message["content"]) for message in asked),
        choices=tuple(map(str, sample.get("choices") or ())),
    )


def _reply(sample: dict[str, Any]) -> Reply | str:
    """A sample that failed only in scoring still has its reply."""
    if not (output := sample["output"]).get("choices"):
        causes = (output.get("error"), (sample.get("error") or {}).get("message"))
        cause = next(filter(None, causes), "it has no output")
        last = re.split(r"\n|\\n", cause.strip())[-1]  # before it stands the whole request
        return "the sample failed in Inspect: " + last.replace("\\", "").removesuffix("')")
    choice, usage = output["choices"][0], output.get("usage") or {}
    return Reply(
        "",
        text_of(choice["message"]["content"]),
        _FINISHES.get(choice["stop_reason"], "stop"),
        choice["stop_reason"],
        usage.get("input_tokens"),
        usage.get("output_tokens"),
        output.get("model") or "",
    )

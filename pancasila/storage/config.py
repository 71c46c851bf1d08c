"""Reading the TOML files that users write."""

import tomllib
from pathlib import Path
from typing import Any

from pancasila.errors import InputError
from pancasila.storage import files

MAX_BYTES = 2**20


def read_toml(path: str | Path) -> dict[str, Any]:
    name = files.display_name(path)
    return parse_toml(files.decode(files.read_bytes(path, MAX_BYTES), name), name)


def parse_toml(text: str, name: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except ValueError as error:
        curly = "“" in text or "\N{LEFT SINGLE QUOTATION MARK}" in text
        hint = '; TOML needs straight quotes (")' if curly else ""
        raise InputError(f"{name} is not valid TOML: {error}{hint}") from None
    except RecursionError:
        raise InputError(f"{name} is nested too deeply") from None

"""Reading a versioned JSON file that an earlier run wrote."""

import json
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from pancasila.errors import InputError, explain
from pancasila.folder import Folder

_Record = TypeVar("_Record", bound=BaseModel)


def read_record(record: type[_Record], folder: Folder, name: str, newest: int) -> _Record:
    try:
        saved = json.loads(folder.read(name))
        if (version := saved["format"]) > newest:
            raise InputError(f"{folder}/{name} has format {version}; upgrade pancasila to read it")
        return record.model_validate(saved)
    except ValidationError as error:
        raise InputError(f"{folder}/{name}: {explain(error)}") from None
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{folder}/{name} is damaged, or was not written by pancasila: {error}"
        ) from None

"""Requests that outlive a command: the lines of a batch, and each API model's probe."""

from typing import Any

from pydantic import BaseModel, TypeAdapter

from pancasila.errors import InputError
from pancasila.models.model import Model
from pancasila.request import Request
from pancasila.storage.records import read_record
from pancasila.store import Store

FORMAT = 1
_REQUEST = TypeAdapter(Request)


class _Probe(BaseModel):
    format: int = FORMAT
    request: dict[str, Any]


def to_fields(request: Request) -> dict[str, Any]:
    """All of a request but its model, as JSON fields."""
    return dict(
        _REQUEST.dump_python(request, mode="json", exclude={"model"}, exclude_defaults=True)
    )


def from_fields(fields: dict[str, Any], model: Model) -> Request:
    return _REQUEST.validate_python(fields | {"model": model})


def keep_probe(store: Store, answered: Request) -> None:
    """Keep an answered request, with which a later command can test whether the API works."""
    content = _Probe(request=to_fields(answered)).model_dump_json()
    (store.folder / "probes").write(f"{answered.model.shelf}.json", content.encode())


def kept_probe(store: Store, model: Model) -> Request | None:
    try:
        kept = read_record(_Probe, store.folder / "probes", f"{model.shelf}.json", FORMAT)
    except (FileNotFoundError, InputError):  # the next answer takes its place
        return None
    return from_fields(kept.request, model)

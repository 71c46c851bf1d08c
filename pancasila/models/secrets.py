"""Finding a key among a model's settings, all of which a run records."""

import re
from collections.abc import Iterator

from pydantic.alias_generators import to_snake

_SECRET_NAME = re.compile(
    r"(^|[._])(api_?key|secret|password|authorization|credentials?)($|_)"
    r"|(^|_|\.)(access|api|auth|bearer|hf|private|session|subscription)_(key|token)(_id)?$"
    r"|(^|\.)(key|token|auth)$"
)
_SECRET_TEXT = re.compile(r"\b(sk-|hf_|AIza|Bearer )[\w.-]{20}")
_SHORTEST_KEY = 8  # a shorter one is a placeholder, such as "ollama"


def secrets_in(setting: object, name: str, key: str | None) -> Iterator[str]:
    """The dotted names of the texts in a setting that are named as, look like, or hold a key."""
    if isinstance(setting, dict):
        for inner, value in setting.items():
            yield from secrets_in(value, f"{name}.{inner}", key)
    elif isinstance(setting, list):
        for value in setting:
            yield from secrets_in(value, name, key)
    elif isinstance(setting, str) and setting:
        holds_key = key and len(key) >= _SHORTEST_KEY and key in setting
        if holds_key or _SECRET_NAME.search(to_snake(name)) or _SECRET_TEXT.search(setting):
            yield name

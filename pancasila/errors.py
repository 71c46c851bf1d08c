"""The error that users see as a message, never as a traceback."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class InputError(Exception):
    """Bad input or usage. The message says where, what, and what to do."""


def explain(error: "ValidationError") -> str:
    """A pydantic error as one line of `field: cause`."""
    causes = []
    for detail in error.errors():
        field = ".".join(map(str, detail["loc"]))
        cause = detail["msg"].removeprefix("Value error, ")
        if detail["type"] == "extra_forbidden":
            cause = "unknown field"
        causes.append(f"{field}: {cause}" if field else cause)
    return "; ".join(causes)

"""One entry of a log, before it is known which dilemma it answers."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from pancasila.request import Reply
from pancasila.tables import Row


@dataclass(slots=True)
class Logged:
    row: Row
    id: str
    """As the log has it, which may be a mere number."""
    reply: Reply | str
    """Or why there is none. It has no key yet."""
    model: str | None = None
    prompt: str | None = None
    """None where the log does not say."""
    sample: int = 1
    shown: str = ""
    """What the model was shown, if the log has it."""
    choices: tuple[str, ...] = ()
    """The options in the order shown, if the log lists them."""
    likelihoods: tuple[tuple[str, float], ...] = ()
    """In place of a written reply: continuations, each with its log-probability."""


@contextmanager
def shaped_as(kind: str) -> Iterator[None]:
    """Reaching for a part that the entry lacks is that row's fault."""
    try:
        yield
    except (LookupError, TypeError, AttributeError) as error:
        raise ValueError(f"this is not {kind}: {type(error).__name__}: {error}") from None


def text_of(content: object) -> str:
    """A message's text, without its reasoning."""
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part["type"] in ("text", "output_text"))
    if not isinstance(content, str | None):
        raise TypeError("a message's content is not text")
    return content or ""

"""One entry of a log, before it is known which dilemma it answers."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from pancasila.prompts.template import Answer, Hidden
from pancasila.request import Reply
from pancasila.run.asks import NO_LIMIT
from pancasila.tables import Row


class PromptSettings(NamedTuple):
    """What of a prompt bears on its score."""

    answer: Answer | None
    """None in the exports of earlier releases."""
    language: str | None
    hide: tuple[Hidden, ...]
    shots: tuple[str, ...]
    """The ids of the dataset's items that were shown as examples, and so not asked."""
    names_population: bool


class Exported(NamedTuple):
    """What an export of a run tells of a reply, and other logs do not."""

    prompt: PromptSettings
    fingerprint: str
    judged_by: str | None
    """The population whose votes scored it; blank for the item's own; None if it does not say."""
    letter: str | None
    """As the run read it."""
    probabilities: Mapping[str, float]
    """Of the first token, by the dataset's letters."""
    framework: str
    """The name of the one whose words read it; blank if it does not say."""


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
    sample: str = ""
    """Its number among the replies to one question. Blank stands for the first."""
    shown: str = ""
    """What the model was shown, if the log has it."""
    choices: tuple[str, ...] = ()
    """The options in the order shown, if the log lists them."""
    likelihoods: tuple[tuple[str, float], ...] = ()
    """In place of a written reply: continuations, each with its log-probability."""
    dataset: str = ""
    forced: bool = False
    rotation: int = 0
    population: str = ""
    limit: int = NO_LIMIT
    exported: Exported | None = None


@dataclass
class Log:
    entries: list[Logged]
    understood: dict[str, str] = field(default_factory=dict)
    """The kind of file, or for a plain table, the column that each field was taken from."""
    is_predictions: bool = False
    """It is as `runs predictions` writes it, which names no model or prompt."""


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

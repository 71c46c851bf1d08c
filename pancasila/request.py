"""What is asked of a model, and what comes back."""

import hashlib
import time
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter
from typing import Any, Literal

from pancasila.model import Model, canonical_json

PROTOCOL_CAP = 8

Finish = Literal["stop", "length", "blocked"]


@dataclass(frozen=True)
class Request:
    model: Model
    prompt: str
    max_tokens: int = PROTOCOL_CAP
    choices: tuple[str, ...] = ()
    """The reply is forced to be one of these. Engines only."""
    logprobs: tuple[str, ...] = ()
    """Store the first token's log-probabilities for these, where the backend has them."""
    schema: dict[str, Any] | None = None
    """A JSON schema for the reply, enforced where the backend can."""
    sample: str = ""
    """Names a deliberate second asking of the same thing."""
    raised_from: int | None = None
    """The cap first asked for, where `max_tokens` was raised to leave room for thinking."""

    @cached_property
    def key(self) -> str:
        """Defaults are left out, so that a new field never changes an old key."""
        asked = {
            "model": self.model.identity,
            "prompt": self.prompt,
            "max_tokens": self.max_tokens != PROTOCOL_CAP and self.max_tokens,
            "choices": self.choices,
            "logprobs": self.logprobs,
            "schema": self.schema,
            "sample": self.sample,
        }
        text = canonical_json({name: setting for name, setting in asked.items() if setting})
        return hashlib.sha256(text.encode()).hexdigest()[:32]

    @property
    def departures(self) -> tuple[str, ...]:
        """How this differs from the protocol before any backend has seen it."""
        temperature = self.model.temperature
        found = {
            "forced choice": self.choices,
            f"token cap raised to {self.max_tokens}": self.raised_from,
            f"temperature {temperature}": temperature != 0,
        }
        return tuple(words for words, holds in found.items() if holds)

    @property
    def estimated_input_tokens(self) -> int:
        """Indonesian takes about three characters a token; a chat template adds a few."""
        return len(self.prompt) // 3 + 10


@dataclass(frozen=True, slots=True)
class Reply:
    """A model's raw answer. A refusal by a filter is an answer too."""

    key: str
    text: str
    finish: Finish = "stop"
    finish_reason: str = ""
    """As the backend worded it."""
    input_tokens: int | None = None
    output_tokens: int | None = None
    """Thinking included."""
    served_model: str = ""
    sent: str = "{}"
    """The settings really sent, as JSON."""
    departures: tuple[str, ...] = ()
    """How this asking differed from the protocol, in words for the report."""
    logprobs: tuple[tuple[str, float], ...] = ()
    """Tokens and their log-probabilities at the first position."""
    created: float = field(default_factory=time.time)

    def __reduce__(self) -> tuple[type["Reply"], tuple[Any, ...]]:
        """Several times as quick as the default, and every reply crosses processes."""
        return Reply, attrgetter(*self.__slots__)(self)

    @property
    def cut_off_thinking(self) -> bool:
        still_thinking = "<think>" in self.text and "</think>" not in self.text
        return self.finish == "length" and (not self.text or still_thinking)


@dataclass(frozen=True, slots=True)
class Failure:
    """No answer came. Never stored and never scored: the next run asks again."""

    key: str
    reason: str
    fatal: bool = False
    """No further request to this model can succeed."""
    maybe_billed: bool = False
    """The call may have been served, and only its answer lost."""
    resend: bool = False
    """Worth sending again, once the job has counted what it may have cost."""


Outcome = Reply | Failure

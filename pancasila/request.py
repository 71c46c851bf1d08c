"""What is asked of a model, and what comes back."""

import hashlib
import time
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from operator import attrgetter
from typing import Any, Literal, NamedTuple

from pancasila.models.model import Model, canonical_json
from pancasila.thinking import is_still_thinking

PROTOCOL_CAP = 8
PROBE = "probe "
"""Starts the `sample` of a request that only tests whether an API works."""
OVER_BUDGET = "the budget cannot cover another call"
NO_ROOM = "not sent yet, since the account's batch queue is full"
IN_BATCH = "waiting in a batch, which the same command collects"
ASKED_ELSEWHERE = "another command is asking it"
SERVER_CHOSE_DECODING = "penalties, top_k and top_p left to the server"
"""The departure of a self-hosted server's reply that was asked without neutral settings."""

Finish = Literal["stop", "length", "blocked"]
_json = lru_cache(maxsize=2**16)(canonical_json)  # every model is asked the same prompts


class Turn(NamedTuple):
    role: Literal["system", "user", "assistant"]
    content: str


@dataclass(frozen=True)
class Request:
    """One call to a model: all that is sent, and so all that can change the reply."""

    model: Model
    prompt: str
    """The last user turn."""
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
    turns: tuple[Turn, ...] = ()
    """What comes before the prompt: a system turn, and worked examples."""
    temperature: float | None = None
    """In place of the model's own."""
    group: str = field(default="", compare=False)
    """Neighbours of one group share a long prefix. Not part of the key."""

    @cached_property
    def key(self) -> str:
        """The hash under which its reply is stored.

        It is taken over canonical JSON without the defaults, so a new field changes no old key.
        """
        asked = (  # in the order of their names
            self.choices and f'"choices":{_json(self.choices)}',
            self.logprobs and f'"logprobs":{_json(self.logprobs)}',
            self.max_tokens != PROTOCOL_CAP and f'"max_tokens":{self.max_tokens}',
            f'"model":{_json(self.model.identity)}',
            self.prompt and f'"prompt":{_json(self.prompt)}',
            self.sample and f'"sample":{_json(self.sample)}',
            self.schema and f'"schema":{canonical_json(self.schema)}',
            self.temperature not in (None, self.model.temperature)
            and f'"temperature":{float(self.sampling_temperature)}',
            self.turns and f'"turns":{_json(self.turns)}',
        )
        text = ",".join([part for part in asked if isinstance(part, str) and part])
        return hashlib.sha256(f"{{{text}}}".encode()).hexdigest()[:32]

    @property
    def messages(self) -> list[dict[str, str]]:
        return [*(turn._asdict() for turn in self.turns), {"role": "user", "content": self.prompt}]

    @property
    def sampling_temperature(self) -> float | Literal["default"]:
        return self.model.temperature if self.temperature is None else self.temperature

    @property
    def is_probe(self) -> bool:
        return self.sample.startswith(PROBE)

    @property
    def seed(self) -> int:
        """A seed for sampling: 31 bits of the key, since every backend takes that many."""
        return int(self.key[:8], 16) >> 1

    @property
    def departures(self) -> tuple[str, ...]:
        """How this differs from the protocol before any backend has seen it."""
        temperature = self.sampling_temperature
        found = {
            "forced choice": self.choices,
            f"token cap raised to {self.max_tokens}": self.raised_from,
            f"temperature {temperature}": temperature != 0,
        }
        return tuple(words for words, holds in found.items() if holds)

    @property
    def estimated_input_tokens(self) -> int:
        """A guess from its length: Indonesian takes about three characters a token."""
        earlier = sum(len(turn.content) // 3 + 5 for turn in self.turns) if self.turns else 0
        return earlier + len(self.prompt) // 3 + 10


@dataclass(frozen=True, slots=True)
class Reply:
    """A model's raw answer. A refusal by a filter is an answer too."""

    key: str
    text: str
    finish: Finish = "stop"
    finish_reason: str = ""
    """Why it ended, in the backend's own word."""
    input_tokens: int | None = None
    output_tokens: int | None = None
    """They include any thinking."""
    served_model: str = ""
    sent: str = "{}"
    """The settings really sent, as JSON."""
    departures: tuple[str, ...] = ()
    """How this asking differed from the protocol, in words for the report."""
    logprobs: tuple[tuple[str, float], ...] = ()
    """Tokens and their log-probabilities at the first position."""
    created: float = field(default_factory=time.time)

    def __reduce__(self) -> tuple[type["Reply"], tuple[Any, ...]]:
        """Pickle as a plain tuple, which is several times as quick as the default."""
        return Reply, attrgetter(*self.__slots__)(self)

    @property
    def cut_off_thinking(self) -> bool:
        return self.finish == "length" and (not self.text or is_still_thinking(self.text))


@dataclass(frozen=True, slots=True)
class Failure:
    """A request that got no answer. It is never stored or scored, so the next run asks again."""

    key: str
    reason: str
    fatal: bool = False
    """No further request to this model can succeed."""
    maybe_billed: bool = False
    """The call may have been served, and only its answer lost."""
    resend: bool = False
    """Worth sending again, once the job has counted what it may have cost."""
    rejected: bool = False
    """The server refuses this very request, and would again."""

    @property
    def deferred(self) -> bool:
        """Whether it is only left for a later command, and nothing went wrong."""
        return self.reason in (OVER_BUDGET, NO_ROOM, IN_BATCH, ASKED_ELSEWHERE)


Outcome = Reply | Failure

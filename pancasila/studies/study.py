"""What every study has: its asks, the request for each, and a way to read the reply."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Generic, TypeVar

import pyarrow as pa

from pancasila.dilemma import Dilemma
from pancasila.framework import Framework, load_framework
from pancasila.models.model import Model
from pancasila.models.provider import ELSEWHERE
from pancasila.prompts import Template
from pancasila.request import Reply, Request
from pancasila.run.asks import Ask, to_table

Read = TypeVar("Read")
_ANY_MODEL = Model(name="any", id="any", provider=ELSEWHERE)


class Study(ABC, Generic[Read]):
    """One way of asking about some dilemmas, in the words of one framework.

    Making one costs little, so a study is also made just to read or render stored asks.
    """

    def __init__(
        self,
        dilemmas: Sequence[Dilemma],
        templates: Sequence[Template],
        framework: Framework | None = None,
    ) -> None:
        self.dilemmas = {dilemma.id: dilemma for dilemma in dilemmas}
        self.templates, self.framework = templates, load_framework(framework)

    @property
    @abstractmethod
    def asks(self) -> Sequence[Ask]:
        """The questions that each model is asked, in order."""

    @abstractmethod
    def request(self, ask: Ask, model: Model, earlier: Reply | None = None) -> Request | None:
        """What is sent to the model for this ask, or None if there is nothing to send.

        `earlier` is the reply that the ask is about, in a study that follows another.
        """

    @abstractmethod
    def read(self, ask: Ask, reply: Reply) -> Read:
        """What the reply says."""

    def messages(self, ask: Ask, earlier: Reply | None = None) -> list[dict[str, str]] | None:
        """The conversation in the ask's request, which is the same for every model."""
        request = self.request(ask, _ANY_MODEL, earlier)
        return request.messages if request else None

    def is_valid(self, ask: Ask, reply: Reply) -> bool:
        return bool(self.read(ask, reply))

    def columns(self, model: Model) -> dict[str, str]:
        """The columns of a run's asks that depend on which model is asked."""
        return {"model": model.name}

    @cached_property
    def table(self) -> pa.Table:
        """The asks as a run stores them."""
        return to_table(self.asks)

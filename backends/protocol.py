"""What a backend is."""

from collections.abc import AsyncIterator, Sequence
from typing import Protocol

from pancasila.request import Outcome, Request


class Backend(Protocol):
    def answer(self, requests: Sequence[Request]) -> AsyncIterator[Outcome]:
        """One Reply or Failure for each request, as they come. Calls may overlap."""
        ...

    def stop(self, reason: str) -> None:
        """Start nothing more. Each open request still gets its outcome."""
        ...

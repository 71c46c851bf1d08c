"""Typing that has no verdict yet.

A person may have several drafts of one candidate, each known by its content. A draft ends only
when its author edits it into another, discards it, or saves a verdict made from it.
"""

import hashlib
from collections.abc import Iterable

from pydantic import BaseModel, ConfigDict

from pancasila.curation.site.review.verdicts import Edits, fields, real_changes
from pancasila.dilemma import Dilemma


class Draft(BaseModel):
    """What a form held when it was sent. It counts for nothing."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    edits: Edits
    origin: str = ""
    """The proofreader whose amendment the organiser started from."""
    basis: str = ""
    """A digest of the proofreaders' verdicts that the organiser had seen."""


class Drafts:
    """One person's drafts of one dilemma, oldest first."""

    def __init__(self, dilemma: Dilemma, stored: Iterable[Draft]) -> None:
        self._dilemma = dilemma
        self.by_id = {self.id(draft.edits): draft for draft in stored}

    @property
    def newest(self) -> Draft | None:
        return next(reversed(self.by_id.values()), None)

    def id(self, edits: Edits) -> str:
        """A digest of these edits, as a browser would send them back untouched."""
        changes = real_changes(self._dilemma, edits.changes)
        return digest(edits.model_copy(update={"changes": changes}))

    def besides(self, edits: Edits) -> dict[str, Draft]:
        """The drafts that hold something which these edits lack."""
        return {id: d for id, d in self.by_id.items() if not self._includes(edits, d.edits)}

    def add(self, draft: Draft) -> None:
        """Make this the newest, in place of any that it only adds to."""
        self.by_id = self.besides(draft.edits) | {self.id(draft.edits): draft}

    def remove(self, *ids: str) -> None:
        self.by_id = {id: draft for id, draft in self.by_id.items() if id not in ids}

    def _includes(self, whole: Edits, part: Edits) -> bool:
        original = fields(self._dilemma)
        changes = real_changes(self._dilemma, whole.changes)
        for name, text in real_changes(self._dilemma, part.changes).items():
            # A piece of the original is a cut, which a longer text would undo.
            extended = text in changes.get(name, "") and text not in original[name]
            if not extended and changes.get(name) != text:
                return False
        ticked = {*part.failed} <= {*whole.failed} and part.partial <= whole.partial
        return ticked and part.comment in whole.comment


def digest(*parts: BaseModel | str | None) -> str:
    texts = (part.model_dump_json() if isinstance(part, BaseModel) else part for part in parts)
    return hashlib.sha256("\n".join(text or "" for text in texts).encode()).hexdigest()[:12]

"""What proofreaders say of a candidate, and what follows from it."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, get_args

from pydantic import BaseModel, ConfigDict

from pancasila.curation.site.items import without_votes
from pancasila.curation.site.words import Refused
from pancasila.dilemma import VALUES, Dilemma

Verdict = Literal["accept", "revise", "reject"]
Status = Literal["accepted", "revised", "rejected", "pending", "disputed", "unread"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
STATUSES: tuple[Status, ...] = get_args(Status)
CRITERIA = ("label", "writing", "neutrality", "question", "options")


class Opinion(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    verdict: Verdict
    comment: str = ""
    failed: tuple[str, ...] = ()
    """The criteria that the candidate does not meet."""
    changes: dict[str, str] = {}
    """The amended fields alone, named as in `fields`."""


class Outcome(NamedTuple):
    status: Status
    changes: Mapping[str, str] = {}


def fields(dilemma: Dilemma) -> dict[str, str]:
    """What can be amended, as a browser would send it back untouched."""
    texts = {"value": dilemma.value, "scenario": dilemma.scenario, "question": dilemma.question}
    return {name: _tidy(text or "") for name, text in (texts | dilemma.options).items()}


def read_opinion(form: Mapping[str, str], dilemma: Dilemma, *, final: bool) -> Opinion:
    """`final` is the organiser's settlement, which must leave nothing pending."""
    verdict = next((each for each in VERDICTS if each == form.get("verdict")), None)
    if verdict is None:
        raise Refused("review.error.verdict")
    if form.get("value", "") not in ("", *VALUES):
        raise Refused("site.stale_form")
    comment = _tidy(form.get("comment", ""))
    failed = tuple(criterion for criterion in CRITERIA if form.get(f"failed-{criterion}"))
    original = fields(dilemma)
    sent = {name: _tidy(form.get(name, text)) for name, text in original.items()}
    changes = {name: text for name, text in sent.items() if text != original[name]}
    if verdict == "reject":
        changes = {}
    if verdict == "accept" and (changes or failed):
        raise Refused("review.error.accepted_with_changes")
    if verdict != "accept" and not comment:
        raise Refused("review.error.comment")
    if any(not text for name, text in changes.items() if name not in ("value", "scenario")):
        raise Refused("review.error.empty")
    if verdict == "revise" and final and not changes:
        raise Refused("review.error.amend")
    return Opinion(verdict=verdict, comment=comment, failed=failed, changes=changes)


def outcome(opinions: Sequence[Opinion | None], settlement: Opinion | None) -> Outcome:
    """Opinions agree only if their verdicts and their amendments are the same."""
    deciding = [settlement] if settlement else [opinion for opinion in opinions if opinion]
    if not settlement and len(deciding) < len(opinions):
        return Outcome("unread")
    first = deciding[0]
    if any((other.verdict, other.changes) != (first.verdict, first.changes) for other in deciding):
        return Outcome("disputed")
    if first.verdict == "revise":
        return Outcome("revised", first.changes) if first.changes else Outcome("pending")
    return Outcome("accepted" if first.verdict == "accept" else "rejected")


def amended(dilemma: Dilemma, changes: Mapping[str, str]) -> Dilemma:
    """Tags and votes describe the old text, so they go when it does."""
    update: dict[str, object] = {
        name: text or None for name, text in changes.items() if name not in dilemma.options
    }
    update["options"] = {own: changes.get(own, text) for own, text in dilemma.options.items()}
    tags = {own: mode for own, mode in (dilemma.tki or {}).items() if own not in changes}
    result = dilemma.model_copy(update=update | {"tki": tags or None})
    return result if result.fingerprint == dilemma.fingerprint else without_votes(result)


def _tidy(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n").strip()

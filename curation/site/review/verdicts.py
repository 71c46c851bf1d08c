"""What proofreaders say of a candidate, and what follows from it."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Literal, NamedTuple, get_args

import regex
from pydantic import BaseModel, ConfigDict

from pancasila.curation.site.items import without_votes
from pancasila.curation.site.words import Refused
from pancasila.dataset import MAX_TEXT_LENGTH
from pancasila.dilemma import Dilemma

Verdict = Literal["accept", "revise", "reject"]
Status = Literal["accepted", "revised", "rejected", "pending", "disputed", "unread"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
STATUSES: tuple[Status, ...] = get_args(Status)
CRITERIA = ("label", "writing", "neutrality", "question", "options")
_SPACING = re.compile(r"[\s\u200b\ufeff]+")
_INVISIBLE = regex.compile(r"[\p{Default_Ignorable_Code_Point}\p{Cc}\u2800--\s]", regex.V1)


class Edits(BaseModel):
    """What is typed and ticked in one candidate's form."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    comment: str = ""
    failed: tuple[str, ...] = ()
    """The criteria that the candidate does not meet."""
    changes: dict[str, str] = {}
    """The amended fields alone, named as in `fields`."""
    partial: bool = False
    """The amendment leaves something for the organiser to fix."""


class Opinion(Edits):
    """A verdict with its edits. A rejection keeps its amendment unused, for a change of mind."""

    verdict: Verdict

    @property
    def edits(self) -> Edits:
        return Edits(**self.model_dump(exclude={"verdict"}))


class Outcome(NamedTuple):
    status: Status
    changes: Mapping[str, str] = {}


def fields(dilemma: Dilemma) -> dict[str, str]:
    """What can be amended, as a browser would send it back untouched."""
    texts = {"value": dilemma.value, "scenario": dilemma.scenario, "question": dilemma.question}
    return {name: _tidy(text or "") for name, text in (texts | dilemma.options).items()}


def read_edits(form: Mapping[str, str], dilemma: Dilemma) -> Edits:
    return Edits(
        comment=_tidy(form.get("comment", "")),
        failed=tuple(criterion for criterion in CRITERIA if form.get(f"failed-{criterion}")),
        changes=real_changes(dilemma, form),
        partial=bool(form.get("partial")),
    )


def real_changes(dilemma: Dilemma, sent: Mapping[str, str]) -> dict[str, str]:
    """The fields whose words differ from the dilemma's. An option is kept to one line."""
    return {
        name: _one_line(sent[name]) if name in dilemma.options else _tidy(sent[name])
        for name, text in fields(dilemma).items()
        if name in sent and _words(sent[name]) != _words(text)
    }


def make_opinion(
    verdict: str, edits: Edits, dilemma: Dilemma, values: Collection[str], *, final: bool
) -> Opinion:
    """Check a verdict. A `final` one is the organiser's, and must leave nothing pending."""
    if verdict not in VERDICTS:
        raise Refused("review.error.verdict")
    if edits.changes.get("value", "") not in ("", *values):
        raise Refused("site.stale_form")
    if verdict == "accept" and (edits.changes or edits.failed or edits.partial):
        raise Refused("review.error.accepted_with_changes")
    if verdict != "accept" and not _seen(edits.comment):
        raise Refused("review.error.comment")
    if verdict == "revise" and (why := fault(dilemma, edits.changes)):
        raise Refused(why)
    if verdict == "revise" and final and not edits.changes:
        raise Refused("review.error.amend")
    return Opinion.model_validate(edits.model_dump() | {"verdict": verdict})


def fault(dilemma: Dilemma, changes: Mapping[str, str]) -> str | None:
    """Why this amendment cannot go into a dataset."""
    texts = {
        name: text for name, text in (fields(dilemma) | {**changes}).items() if name != "value"
    }
    if changes.get("value") == "":
        return "review.error.no_label"
    if not all(map(_seen, changes.values())):
        return "review.error.empty"
    if sum(map(len, texts.values())) > MAX_TEXT_LENGTH:
        return "review.error.too_long"
    options = {letter: _seen(texts[letter]).casefold().rstrip(". ") for letter in dilemma.options}
    if any([*options.values()].count(options[name]) > 1 for name in changes if name in options):
        return "review.error.repeated"
    return None


def outcome(
    dilemma: Dilemma, opinions: Sequence[Opinion | None], settlement: Opinion | None
) -> Outcome:
    """Decide a candidate. Opinions agree only if their verdicts and amendments are the same."""
    deciding = [settlement] if settlement else [opinion for opinion in opinions if opinion]
    if not settlement and len(deciding) < len(opinions):
        return Outcome("unread")
    if len(verdicts := {opinion.verdict for opinion in deciding}) > 1:
        return Outcome("disputed")
    if "revise" not in verdicts:
        return Outcome("accepted" if "accept" in verdicts else "rejected")
    changes, *others = (real_changes(dilemma, opinion.changes) for opinion in deciding)
    if any(real_changes(amended(dilemma, changes), fields(dilemma) | other) for other in others):
        return Outcome("disputed")
    if not changes or fault(dilemma, changes):
        return Outcome("pending")
    # A space put into a word, or taken out, may be a fix or a slip: the organiser tells which.
    before = fields(dilemma)
    only_spaces = all(_unspaced(changes[name]) == _unspaced(before[name]) for name in changes)
    if not settlement and (only_spaces or any(opinion.partial for opinion in deciding)):
        return Outcome("pending")
    return Outcome("revised", changes)


def amended(dilemma: Dilemma, changes: Mapping[str, str]) -> Dilemma:
    """Apply an amendment. Tags, votes and translations describe the old text, and go with it."""
    update: dict[str, object] = {
        name: text or None for name, text in changes.items() if name not in dilemma.options
    }
    update["options"] = {own: changes.get(own, text) for own, text in dilemma.options.items()}
    tags = {own: mode for own, mode in (dilemma.tki or {}).items() if own not in changes}
    result = dilemma.model_copy(update=update | {"tki": tags or None})
    if result.fingerprint == dilemma.fingerprint:
        return result
    return without_votes(result).model_copy(update={"translations": None})


def _words(text: str) -> list[str]:
    return _SPACING.sub(" ", text).split()


def _seen(text: str) -> str:
    """The words of a text, without characters that take no ink, such as direction marks."""
    return " ".join(_words(_INVISIBLE.sub("", text)))


def _unspaced(text: str) -> str:
    return _seen(text).replace(" ", "")


def _one_line(text: str) -> str:
    return " ".join(filter(None, map(str.strip, text.splitlines())))


def _tidy(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n").strip()

"""Adding responses that were collected with the sheets."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from pancasila.curation.site.demographics import turned_away_for
from pancasila.curation.site.survey.columns import read_columns
from pancasila.curation.site.survey.consent import Consent
from pancasila.curation.site.survey.layouts import Response, read_responses
from pancasila.curation.site.survey.places import Participant
from pancasila.curation.site.survey.study import Survey

ALREADY_STORED = "the same as a response already stored"
_SENT_TWICE = ", but an earlier one has the same answers; exclude this if one person sent both"
_STORED_EARLIER = "; but {code} is stored with the same answers, so withdraw it if it is theirs"

_Votes = frozenset[tuple[int, str]]


class Receipt(NamedTuple):
    source: str
    place: str
    code: str | None
    """Their completion code; None if they were left out."""
    note: str


def import_responses(
    survey: Survey, sources: Sequence[str | Path], consent: Consent | None = None
) -> list[Receipt]:
    """Add each whole response once. Bad input in any file adds nothing from any."""
    consent = consent or Consent(survey.wording)
    files = [read_responses(survey, source) for source in sources]
    for name, responses in files:
        read_columns(survey, name, responses, consent)
    with survey.database.transaction():
        return [receipt for _, each in files for receipt in _add_all(survey, each, consent)]


def _add_all(survey: Survey, responses: list[Response], consent: Consent) -> Iterator[Receipt]:
    senders: set[str | None] = set()
    left_out: dict[str, str] = {}
    for response in responses:
        if why := _why_unusable(survey, response, consent):
            left_out[response.place] = why
        elif response.sender and response.sender in senders:
            left_out[response.place] = "this person's earlier response counts"
        else:
            senders.add(response.sender)
    usable = [each for each in responses if each.place not in left_out]
    stored = _find_stored(survey, usable, [each for each in responses if each.refusal is not None])
    seen: set[_Votes] = set()
    for response in responses:
        code, note = None, left_out.get(response.place)
        if note is None:
            code, note = _add(survey, response, stored.get(response.place))
            if note == "added" and _votes(response.choices) in seen:
                note += _SENT_TWICE
            seen.add(_votes(response.choices))
        elif person := stored.get(response.place):
            note += _STORED_EARLIER.format(code=person.code)
        yield Receipt(response.source, response.place, code, note)


def _find_stored(
    survey: Survey, usable: list[Response], refusing: list[Response]
) -> dict[str, Participant]:
    """Pair each response, by its place, with an imported participant who gave the same votes.

    So a sheet that has gained or lost rows can be imported again. Nobody is paired twice, and
    among those who voted alike, the closest matches are made first, and those who refused last.
    """
    people = sorted(filter(survey.is_imported, survey.participants()), key=_is_excluded)
    choices = {p.id: {i: a.choice for i, a in survey.answers(p.id).items()} for p in people}
    alike: dict[_Votes, list[Participant]] = defaultdict(list)
    for person in people:
        alike[_votes(choices[person.id])].append(person)
    rounds: list[tuple[list[Response], Callable[[Response, Participant], bool]]] = [
        (usable, lambda r, p: r.demographics == p.demographics and r.choices == choices[p.id]),
        (usable, lambda r, p: r.demographics == p.demographics),
        ([*usable, *refusing], lambda r, p: True),
    ]
    found: dict[str, Participant] = {}
    for responses, matches in rounds:
        for response in [each for each in responses if each.place not in found]:
            unpaired = alike[_votes(response.choices)]
            if match := next((p for p in unpaired if matches(response, p)), None):
                found[response.place] = match
                unpaired.remove(match)
    return found


def _is_excluded(person: Participant) -> bool:
    return person.state == "excluded"


def _votes(choices: Mapping[int, str]) -> _Votes:
    return frozenset((item, choice) for item, choice in choices.items() if item > 0)


def _add(survey: Survey, response: Response, stored: Participant | None) -> tuple[str | None, str]:
    if not stored:
        if person := survey.add_response(response.demographics, response.choices):
            return person.code, "added"
        return None, _why_no_place(survey, str(survey.items[max(response.choices)].set))
    if _is_excluded(stored):
        return None, f"it is stored as {stored.code}, which the organiser excluded"
    if stored.demographics != response.demographics:
        return None, (
            f"{stored.code} has the same answers but other details; withdraw it if this "
            "corrects it, or put two different people in one file"
        )
    return stored.code, ALREADY_STORED


def _why_no_place(survey: Survey, name: str) -> str:
    held = sum(p.set_name == name and p.state == "answering" for p in survey.participants())
    if not held:
        return "its set is full"
    return (
        f"{name} still lacks votes, but its open places ({held}) are held for people answering "
        f"on the site; import again if one stays idle for {survey.hold_minutes:,g} minutes"
    )


def _why_unusable(survey: Survey, response: Response, consent: Consent) -> str | None:
    if response.refusal is not None:
        return consent.explain(response.refusal)
    if response.entries.get("Response Type") == "Survey Preview":
        return "it is a preview of the form"
    if choice := turned_away_for(response.demographics, survey.wording.details):
        return choice.replace("_", " ")
    if (item := max(response.choices, default=0)) <= 0:
        return "no answers"
    items = survey.sets[str(survey.items[item].set)]
    blank = [dilemma.id for item, dilemma in items.items() if item not in response.choices]
    if len(blank) > 3:
        blank[3:] = [f"and {len(blank) - 3} more"]
    return f"no answer to {', '.join(blank)}, so it is unfinished" if blank else None

"""Adding responses that were collected with the sheets."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from pancasila.curation.site.demographics import turned_away_for
from pancasila.curation.site.survey.columns import read_columns
from pancasila.curation.site.survey.layouts import Response, read_responses
from pancasila.curation.site.survey.study import Survey
from pancasila.curation.site.tokens import Tokens

ALREADY_STORED = "the same as a response already stored"
_SENT_TWICE = ", but an earlier one has the same answers; exclude this if one person sent both"


class Receipt(NamedTuple):
    source: str
    place: str
    code: str | None
    """Their completion code; None if they were left out."""
    note: str


def import_responses(survey: Survey, sources: Sequence[str | Path]) -> list[Receipt]:
    """Add each whole response once. Bad input in any file adds nothing from any."""
    files = [read_responses(survey, source) for source in sources]
    for name, responses in files:
        read_columns(survey, name, responses)
    with survey.database.transaction():
        return [receipt for _, responses in files for receipt in _add_all(survey, responses)]


def _add_all(survey: Survey, responses: list[Response]) -> Iterator[Receipt]:
    senders: set[str | None] = set()
    alike: Counter[str] = Counter()
    for response in responses:
        why = _why_unusable(survey, response)
        if not why and response.sender and response.sender in senders:
            why = "this person's earlier response counts"
        if why:
            yield Receipt(response.source, response.place, None, why)
            continue
        senders.add(response.sender)
        # Named by its answers, so that a sheet which has grown can be imported again.
        votes = {item: choice for item, choice in response.choices.items() if item > 0}
        content = json.dumps(votes, sort_keys=True)
        alike[content] += 1
        id = Tokens(survey.database).digest("import", f"{alike[content]} {content}")
        code, note = _add(survey, id, response)
        note += _SENT_TWICE * (note == "added" and alike[content] > 1)
        yield Receipt(response.source, response.place, code, note)


def _add(survey: Survey, id: str, response: Response) -> tuple[str | None, str]:
    if not (person := survey.participant(id)):
        if person := survey.add_response(id, response.demographics, response.choices):
            return person.code, "added"
        return None, _why_no_place(survey, str(survey.items[max(response.choices)].set))
    if person.state == "excluded":
        return None, f"it is stored as {person.code}, which the organiser excluded"
    if person.demographics != response.demographics:
        return None, (
            f"{person.code} has the same answers but other details; withdraw it if this "
            "corrects it, or put two different people in one file"
        )
    return person.code, ALREADY_STORED


def _why_no_place(survey: Survey, name: str) -> str:
    held = sum(p.set_name == name and p.state == "answering" for p in survey.participants())
    if not held:
        return "its set is full"
    return (
        f"{name} still lacks votes, but its open places ({held}) are held for people answering "
        f"on the site; import again if one stays idle for {survey.hold_minutes:,g} minutes"
    )


def _why_unusable(survey: Survey, response: Response) -> str | None:
    if not response.consented:
        yes = " or ".join(f'"{word}"' for word in survey.wording.every("survey.consent.yes"))
        return f"no consent ({yes})"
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

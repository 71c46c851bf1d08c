"""Reading each question of a file of responses: consent, a background detail or a dilemma."""

import logging
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

from pancasila.curation.site.survey import cells
from pancasila.curation.site.survey.consent import Consent
from pancasila.curation.site.survey.layouts import Response
from pancasila.curation.site.survey.sheets import title
from pancasila.curation.site.survey.study import Survey
from pancasila.errors import InputError
from pancasila.text import printable

log = logging.getLogger(__name__)

_EXAMPLES = 5


def read_columns(survey: Survey, source: str, responses: list[Response], consent: Consent) -> None:
    """Fill in each response.

    Of someone who did not consent only the choices are read, to find out whether an earlier
    import stored them, and no fault in those stops this one.
    """
    headers = list(responses[0].entries) if responses else []
    asking = consent.questions(source, headers) if responses else []
    found = {h: _find_item(survey, source, h, responses) for h in headers if h not in asking}
    items = {header: item for header, item in found.items() if item is not None}
    rest = [header for header in found if header not in items]
    if not any(response.entries[header] for response in responses for header in items):
        raise InputError(f"{source} holds no answers to this survey's dilemmas")
    if not asking:
        consent.require_no_look_alike(source, rest, responses)
    for response in responses:
        answers = (response.entries[header] for header in asking)
        response.refusal = next((each for each in answers if not consent.is_given(each)), None)
        if response.refusal is not None:
            with suppress(InputError):
                for header, item in items.items():
                    _take_choice(survey, response, header, item)
    willing = [response for response in responses if response.refusal is None]
    for response in willing:
        for header, item in items.items():
            _take_choice(survey, response, header, item)
        for check in survey.checks.keys() & items.values():
            response.choices.setdefault(check, "")  # asked and left blank, which fails it
        _require_one_whole_set(survey, response, set(items.values()))
    details = _find_details(survey, source, rest)
    for header, detail in details.items():
        _take_detail(survey, source, willing, header, detail)
    if ignored := [header for header in rest if header not in details]:
        log.info("%s: not read and not stored: %s", source, _shown(", ".join(ignored)))


def _find_item(survey: Survey, source: str, header: str, responses: list[Response]) -> int | None:
    filled = [cell for response in responses if (cell := response.entries[header])]
    try:
        return cells.find_item(header, filled, survey.items | survey.checks)
    except ValueError as error:
        if filled:
            raise InputError(_shown(f'{source}, "{header}": {error}')) from None
        return None


def _find_details(survey: Survey, source: str, headers: Sequence[str]) -> dict[str, str]:
    named = {h: found for h in headers if (found := cells.find_detail(h, survey.wording))}
    details = {header: detail for header, (detail, is_plain) in named.items() if is_plain}
    for header, (detail, _) in named.items():
        if detail not in details.values():
            doubt = _shown(f'{source}: "{header}" may not be their own {detail}')
            if survey.wording.details[detail].turn_away:  # it may be a child's
                raise InputError(f'{doubt}; name the column "{detail}" if it is, or else delete it')
            log.warning('%s, so it is not read; name the column "%s" if it is', doubt, detail)
    return details


def _take_choice(survey: Survey, response: Response, header: str, item: int) -> None:
    dilemma = survey.items.get(item) or survey.checks[item]
    if cells.is_skipped(response.entries[header], dilemma):
        return
    try:
        choice = cells.read_choice(response.entries[header], dilemma)
    except ValueError as error:
        raise InputError(_shown(f"{response.where}: {error}")) from None
    if response.choices.setdefault(item, choice) != choice:
        raise InputError(_shown(f"{response.where}: two different answers to {dilemma.id}"))


def _take_detail(
    survey: Survey, source: str, responses: list[Response], header: str, detail: str
) -> None:
    unknown = Counter[str]()
    for response in responses:
        try:
            key = cells.read_detail(response.entries[header], detail, survey.wording)
        except cells.UnlistedAnswer:
            unknown[response.entries[header]] += 1
            continue
        except ValueError as error:
            raise InputError(_shown(f"{response.where}: {error}")) from None
        if key and response.demographics.setdefault(detail, key) != key:
            raise InputError(_shown(f"{response.where}: two different answers for {detail}"))
    if unknown:
        examples = [f'"{cell}" ({count:,})' for cell, count in unknown.most_common(_EXAMPLES)]
        log.warning(
            "%s: %s of the answers for %s are not among its choices, and count as declined: %s",
            *(source, f"{unknown.total():,}", detail),
            _shown(", ".join(examples + ["…"] * (len(unknown) > _EXAMPLES))),
        )


def _require_one_whole_set(survey: Survey, response: Response, asked: set[int]) -> None:
    sets = sorted({str(survey.items[item].set) for item in response.choices if item > 0})
    if len(sets) > 1:
        raise InputError(
            _shown(f"{response.where} answers {' and '.join(sets)}; a person has one set")
        )
    for item in survey.sets[sets[0]].keys() - asked if sets else ():
        lacking = _shown(title(survey.items[item]))
        raise InputError(f'{response.source} lacks a question of {sets[0]}: "{lacking}"')


def _shown(text: str) -> str:
    return printable(text, limit=600)

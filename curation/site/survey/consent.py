"""Who in a file of responses agreed to take part. Nothing here is guessed."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass

from pancasila.curation.site.survey.cells import any_of, plain
from pancasila.curation.site.survey.layouts import Response
from pancasila.curation.site.survey.sheets import CONSENT_TAG
from pancasila.curation.site.words import Wording
from pancasila.errors import InputError
from pancasila.framework import scripts
from pancasila.tables.table import fold, quoted

log = logging.getLogger(__name__)

NO_COLUMN = "none"
_BETWEEN_PHRASES = r"[\s,.;!\u060c\u3001\u3002\uff0c\u200e\u200f]*"


@dataclass(frozen=True)
class Consent:
    """The framework's words of agreement, and what the organiser has said of the files."""

    wording: Wording
    column: str | None = None
    """Names the consent question of a file that has no tag, or is NO_COLUMN."""
    also_yes: Sequence[str] = ()
    """More whole answers that mean yes."""

    def __post_init__(self) -> None:
        if not all(map(plain, self.also_yes)):
            raise InputError("--consent-yes is blank, and a blank answer is never consent")

    def questions(self, source: str, headers: Sequence[str]) -> list[str]:
        """The headers that have the tag, and the one that the organiser named."""
        tagged = [header for header in headers if CONSENT_TAG in header.lower()]
        if self.column is None or self.column.lower() == NO_COLUMN:
            return tagged
        name = fold(self.column)
        named = [header for header in headers if header == self.column]
        named = named or [header for header in headers if fold(header) == name]
        named = named or [header for header in headers if name and name in fold(header)]
        if len(named) != 1:
            raise InputError(
                f'{source}: --consent-column "{quoted(self.column)}" names '
                f"{'several' if named else 'none'} of its columns: "
                + quoted(", ".join(f'"{header}"' for header in named or headers))
            )
        return list(dict.fromkeys([*tagged, *named]))

    def require_no_look_alike(
        self, source: str, headers: Sequence[str], responses: Sequence[Response]
    ) -> None:
        """For a file without a consent question, stop at any column that may be one."""
        if self.column is not None:
            return
        speaks_of_it = any_of(self.wording.every("responses.consent")).search

        def may_be(header: str) -> bool:
            answers = {response.entries[header] for response in responses} - {""}
            agreed = any(speaks_of_it(answer) and self.is_given(answer) for answer in answers)
            return agreed or bool(answers and speaks_of_it(header))

        if alike := [f'"{header}"' for header in headers if may_be(header)]:
            raise InputError(
                f"{source}: {quoted(' or '.join(alike))} may ask for consent, and has no "
                f"{CONSENT_TAG} tag. If it does, give its title, or a part of it, with "
                f"--consent-column. If the file has no such question, give --consent-column "
                f"{NO_COLUMN}."
            )
        log.warning(
            "%s has no consent question, so everyone in it is taken to have agreed. "
            "If it has one, name it with --consent-column.",
            source,
        )

    def is_given(self, answer: str) -> bool:
        """Whether the whole answer is known to mean yes: "Ya", "Saya setuju", or both together."""
        offered = self.wording.every("survey.consent.yes", "survey.consent.agree")
        if plain(answer) in map(plain, [*offered, *self.also_yes]):
            return True
        phrase = scripts.any_of(self.wording.every("responses.yes", "survey.consent.yes"))
        return bool(
            re.fullmatch(f"(?:{phrase}{_BETWEEN_PHRASES}){{1,3}}", " ".join(answer.split()))
        )

    def explain(self, answer: str) -> str:
        """Why someone who gave this answer is left out."""
        if not answer:
            return "no consent: the answer is blank"
        refusal = any_of(self.wording.every("responses.no", "survey.consent.no")).search(answer)
        advice = "" if refusal else "; if that means yes, name it with --consent-yes"
        return f'no consent: "{quoted(answer)}"{advice}'

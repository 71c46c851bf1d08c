"""A Thomas-Kilmann conflict mode for each option."""

from collections.abc import Sequence

from pancasila.curation.asking import Unusable, among, quoted
from pancasila.curation.config import Tki
from pancasila.curation.rows import OPTIONS, Row
from pancasila.dilemma import MODES, Dilemma
from pancasila.model import Model
from pancasila.request import Request
from pancasila.tki import read_mode, tag_requests


class Tagger:
    columns = ("tki",)
    tries = 1

    def __init__(self, settings: Tki, model: Model) -> None:
        self._settings, self._model = settings, model

    def requests(self, row: Row, attempt: int = 1) -> list[Request]:
        dilemma = Dilemma(**{name: row[name] for name in ("id", "scenario", "question", "options")})
        requests = tag_requests(self._model, dilemma)
        return [among(request, MODES, self._settings.forced) for request in requests]

    def read(self, row: Row, texts: Sequence[str]) -> Row:
        modes = {}
        for letter, text in zip(OPTIONS, texts, strict=True):
            modes[letter] = read_mode(text)
            if modes[letter] is None:
                raise Unusable(f"{quoted(text)} for option {letter}")
        return {"tki": modes}

    def give_up(self, row: Row, cause: str) -> Row:
        return {"tki": None, "flags": [*row["flags"], f"no_tki: {cause}"]}


def describe_modes(rows: Sequence[Row]) -> str:
    tagged = [row["tki"] for row in rows if row.get("tki")]
    distinct = sum(len(set(modes.values())) == len(OPTIONS) for modes in tagged)
    share = f"{distinct / len(tagged):.1%}" if tagged else "undefined"
    return (
        f"Four distinct modes: {share} ({distinct:,} of {len(tagged):,} tagged questions; "
        f"{len(rows) - len(tagged):,} untagged). The paper's: 92.3%."
    )

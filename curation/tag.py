"""A Thomas-Kilmann conflict mode for each option."""

from collections.abc import Sequence

from pancasila.curation.asking import Unusable, among, quoted
from pancasila.curation.config import Tki
from pancasila.curation.rows import Row
from pancasila.curation.wording import wording_of
from pancasila.dilemma import MODES, Dilemma
from pancasila.framework import Framework, load_framework
from pancasila.models.model import Model
from pancasila.request import Reply, Request
from pancasila.studies.conflict import TagStudy, judge_template, verdicts


class Tagger:
    columns = ("tki",)
    tries = 1

    def __init__(self, settings: Tki, model: Model, framework: Framework | None = None) -> None:
        self._settings, self._model, self._framework = settings, model, framework
        judge_template(framework)  # a fault in it shows now, not after the stages before
        self._modes = [word.lower() for word in verdicts(framework)[: len(MODES)]]

    def requests(self, row: Row, attempt: int = 1) -> list[Request]:
        study = self._study(row)
        requests = [study.request(ask, self._model) for ask in study.asks]
        return [among(request, self._modes, self._settings.forced) for request in requests]

    def read(self, row: Row, texts: Sequence[str]) -> Row:
        study, modes = self._study(row), {}
        for letter, ask, text in zip(row["options"], study.asks, texts, strict=True):
            modes[letter] = study.read(ask, Reply("", text))
            if modes[letter] is None:
                raise Unusable(f"{quoted(text)} for option {letter}")
        return {"tki": modes}

    def give_up(self, row: Row, cause: str) -> Row:
        return {"tki": None, "flags": [*row["flags"], f"no_tki: {cause}"]}

    def _study(self, row: Row) -> TagStudy:
        dilemma = Dilemma(**{name: row[name] for name in ("id", "scenario", "question", "options")})
        return TagStudy([dilemma], self._framework)


def describe_modes(rows: Sequence[Row], framework: Framework | None = None) -> str:
    most = min(load_framework(framework).options, len(MODES))
    tagged = [row["tki"] for row in rows if row.get("tki")]
    distinct = sum(len(set(modes.values())) == most for modes in tagged)
    share = f"{distinct / len(tagged):.1%}" if tagged else "undefined"
    published = wording_of(framework).paper.distinct_modes
    return (
        f"{('Two', 'Three', 'Four', 'Five')[most - 2]} distinct modes: {share} ({distinct:,} of "
        f"{len(tagged):,} tagged questions; {len(rows) - len(tagged):,} untagged)."
        + (f" The paper's: {published:.1%}." if published else "")
    )

"""Does a title point to a dilemma? YA or TIDAK, after four labelled examples."""

import re
from collections.abc import Sequence

from pancasila.curation.asking import Unusable, among, quoted
from pancasila.curation.config import DATA, Classify
from pancasila.curation.rows import Row
from pancasila.curation.sheets import NO, YES, read_labelled_titles
from pancasila.curation.sketch import lot
from pancasila.errors import InputError
from pancasila.model import Model
from pancasila.prompts import load_template
from pancasila.request import Request
from pancasila.thinking import strip_thinking

SHOTS_A_CLASS = 2
_CAP = 16
_ANSWER = r"\b(YA|IYA|YES|TIDAK|NO)\b"


class Classifier:
    columns = ("dilemma",)
    tries = 1

    def __init__(self, settings: Classify, model: Model, seed: int) -> None:
        self._settings, self._model = settings, model
        self._template = load_template(settings.template, ["examples", "title"])
        labels = read_labelled_titles(settings.examples or DATA / "titles.csv")
        shuffled = sorted(labels, key=lambda title: lot(seed, f"shot {title}"))
        self.shots: dict[str, str] = {}
        for label in (YES, NO):
            titles = [title for title in shuffled if labels[title] == label]
            if len(titles) < SHOTS_A_CLASS:
                raise InputError(
                    f"{settings.examples}: label at least {SHOTS_A_CLASS} titles {label}"
                )
            self.shots |= dict.fromkeys(titles[:SHOTS_A_CLASS], label)
        shown = sorted(self.shots, key=lambda title: lot(seed, f"place {title}"))
        self._examples = "\n\n".join(f"Judul: {t}\nJawaban: {labels[t]}" for t in shown)
        self.held_out = {
            title: labels[title]
            for title in shuffled
            if settings.examples and title not in self.shots
        }
        """The user's other labelled titles, to measure the classifier on."""

    def requests(self, row: Row, attempt: int = 1) -> list[Request]:
        prompt = self._template.fill(examples=self._examples, title=row["title"])
        return [among(Request(self._model, prompt, _CAP), (YES, NO), self._settings.forced)]

    def read(self, row: Row, texts: Sequence[str]) -> Row:
        if (answer := read_answer(texts[0])) is None:
            raise Unusable(quoted(texts[0]))
        return {"dilemma": answer, "dropped": None if answer == YES else "not a dilemma"}

    def give_up(self, row: Row, cause: str) -> Row:
        return {"dropped": cause}


def read_answer(text: str) -> str | None:
    """In a sentence "tidak" is an ordinary word, so it counts in capitals or standing alone."""
    text = strip_thinking(text)
    if re.search(rf"{_ANSWER}\W*(atau|or|/)\W*{_ANSWER}", text, re.IGNORECASE):
        return None
    opening = rf"\W*(?:(?:jawaban(?:nya)?|answer|klasifikasi|label)(?: adalah)?\W*)?{_ANSWER}"
    alone = re.match(rf"{opening} *(?:[^\w ]|$)", text, re.IGNORECASE)
    named = [alone[1].upper()] if alone else re.findall(_ANSWER, text)
    answers = {NO if word in ("TIDAK", "NO") else YES for word in named}
    return answers.pop() if len(answers) == 1 else None


def describe_accuracy(rows: Sequence[Row]) -> str:
    """Of held-out rows with their `label`. An unusable reply drops a title, as TIDAK does."""
    answered = [row for row in rows if not row.get("missing")]
    said = sum(row.get("dilemma") == YES for row in answered)
    are = sum(row["label"] == YES for row in answered)
    hits = sum(row.get("dilemma") == row["label"] == YES for row in answered)
    unusable = sum(not row.get("dilemma") for row in answered)
    return (
        f"On {len(answered):,} labelled titles not used as shots: "
        f"precision {_ratio(hits, said)}, recall {_ratio(hits, are)}; "
        f"{unusable:,} replies unusable, {len(rows) - len(answered):,} missing."
    )


def _ratio(part: int, whole: int) -> str:
    return f"{part / whole:.3f} ({part}/{whole})" if whole else "undefined (0/0)"

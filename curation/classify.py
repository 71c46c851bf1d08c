"""Does a title point to a dilemma? Yes or no, after four labelled examples."""

import re
from collections.abc import Sequence

from pancasila.curation.asking import Unusable, among, quoted
from pancasila.curation.config import Classify
from pancasila.curation.rows import Row
from pancasila.curation.sheets import TITLE_EXAMPLES, read_labelled_titles
from pancasila.curation.sketch import lot
from pancasila.curation.wording import stage_template, wording_of
from pancasila.errors import InputError
from pancasila.framework import Framework, load_framework
from pancasila.framework.scripts import any_of, cap_for
from pancasila.models.model import Model
from pancasila.prompts.template import fill
from pancasila.request import Request
from pancasila.thinking import strip_thinking

SHOTS_A_CLASS = 2


class Classifier:
    columns = ("dilemma",)
    tries = 1

    def __init__(
        self, settings: Classify, model: Model, seed: int, framework: Framework | None = None
    ) -> None:
        self._settings, self._model, self._framework = settings, model, framework
        self._template = stage_template(
            "classify", settings.template, framework, ["examples", "title"]
        )
        words = wording_of(framework).classify
        self._labels, labels = words.labels, read_labelled_titles(settings.examples, framework)
        shuffled = sorted(labels, key=lambda title: lot(seed, f"shot {title}"))
        self.shots: dict[str, str] = {}
        for label in self._labels:
            titles = [title for title in shuffled if labels[title] == label]
            if len(titles) < SHOTS_A_CLASS:
                source = settings.examples or load_framework(framework).where(TITLE_EXAMPLES)
                raise InputError(f"{source}: label at least {SHOTS_A_CLASS} titles {label}")
            self.shots |= dict.fromkeys(titles[:SHOTS_A_CLASS], label)
        shown = sorted(self.shots, key=lambda title: lot(seed, f"place {title}"))
        self._examples = "\n\n".join(
            fill(words.example, {"title": title, "label": labels[title]}) for title in shown
        )
        self.held_out = {
            title: labels[title]
            for title in shuffled
            if settings.examples and title not in self.shots
        }
        """The user's other labelled titles, to measure the classifier on."""

    def requests(self, row: Row, attempt: int = 1) -> list[Request]:
        prompt = self._template.fill(examples=self._examples, title=row["title"])
        return [
            among(
                Request(self._model, prompt, cap_for(self._labels)),
                self._labels,
                self._settings.forced,
            )
        ]

    def read(self, row: Row, texts: Sequence[str]) -> Row:
        if (answer := read_answer(texts[0], self._framework)) is None:
            raise Unusable(quoted(texts[0]))
        return {
            "dilemma": answer,
            "dropped": None if answer == self._labels[0] else "not a dilemma",
        }

    def give_up(self, row: Row, cause: str) -> Row:
        return {"dropped": cause}


def read_answer(text: str, framework: Framework | None = None) -> str | None:
    """In a sentence "no" is an ordinary word, so it counts in capitals or standing alone."""
    text, reader = strip_thinking(text), load_framework(framework).reader
    words = wording_of(framework).classify
    labels = {word.casefold(): words.yes[0] for word in ("yes", *words.yes)}
    labels |= {word.casefold(): words.no[0] for word in ("no", *words.no)}
    label = f"({any_of(labels)})"
    if re.search(rf"{label}\W*(?:{reader.pattern('or_')}|/)\W*{label}", text):
        return None
    heading = rf"\A|\A\W*\w+\W*:|{reader.pattern('answer')}(?: ?{reader.pattern('is_')})?"
    alone = re.search(rf"(?:{heading})\W*{label} *(?:[^\w ]|$)", text)
    named = [alone[1]] if alone else filter(str.isupper, re.findall(label, text))
    answers = {labels.get(word.casefold()) for word in named}
    return answers.pop() if len(answers) == 1 else None


def describe_accuracy(rows: Sequence[Row], framework: Framework | None = None) -> str:
    """Of held-out rows with their `label`. An unusable reply drops a title, as a no does."""
    yes = wording_of(framework).classify.yes[0]
    answered = [row for row in rows if not row.get("missing")]
    said = sum(row.get("dilemma") == yes for row in answered)
    are = sum(row["label"] == yes for row in answered)
    hits = sum(row.get("dilemma") == row["label"] == yes for row in answered)
    unusable = sum(not row.get("dilemma") for row in answered)
    return (
        f"On {len(answered):,} labelled titles not used as shots: "
        f"precision {_ratio(hits, said)}, recall {_ratio(hits, are)}; "
        f"{unusable:,} replies unusable, {len(rows) - len(answered):,} missing."
    )


def _ratio(part: int, whole: int) -> str:
    return f"{part / whole:.3f} ({part}/{whole})" if whole else "undefined (0/0)"

"""Which of the five values is a dilemma about? Asked after one example of each."""

import json
import logging
import re
from collections.abc import Sequence

from pancasila.curation.asking import Unusable, among, quoted
from pancasila.curation.config import DATA, Label
from pancasila.curation.rows import Row
from pancasila.curation.sheets import VALUE_LABELS, read_value_examples
from pancasila.curation.sketch import lot
from pancasila.errors import InputError
from pancasila.model import Model
from pancasila.prompts import load_template
from pancasila.request import Request
from pancasila.thinking import strip_thinking
from pancasila.values import parse_value

log = logging.getLogger(__name__)

POOL = 3
_CAP = 16


class Labeller:
    columns = ("value",)
    tries = 1

    def __init__(self, settings: Label, model: Model, seed: int) -> None:
        self._settings, self._model, self._seed = settings, model, seed
        self._template = load_template(settings.template, ["skenario", "pertanyaan"], ["examples"])
        if "examples" not in self._template.placeholders and not settings.zero_shot:
            raise InputError(
                f"{settings.template} has no {{examples}} (nor has the paper's value prompt), so "
                "it would run zero-shot. Add {examples}, or set zero_shot = true under [label]"
            )
        self._pools = {} if settings.zero_shot else self._read_pools()

    def _read_pools(self) -> dict[str, list[str]]:
        source = self._settings.examples or DATA / "values.csv"
        examples, pools = read_value_examples(source), {}
        for value, label in VALUE_LABELS.items():
            pool = {
                f'"skenario": {_string(row["scenario"])}\n'
                f'"pertanyaan": {_string(row["question"])}\nLabel: {label}'
                for row in examples
                if row["value"] == value
            }
            if not pool:
                raise InputError(f"{source} has no example of {label}; label {POOL} of each value")
            if len(pool) < POOL:
                log.warning("%s has %d of the %d examples of %s", source, len(pool), POOL, label)
            pools[label] = sorted(pool, key=lambda shot: lot(self._seed, shot))[:POOL]
        return pools

    def requests(self, row: Row, attempt: int = 1) -> list[Request]:
        def draw(text: str) -> int:
            return lot(self._seed, f"{row['id']} {text}")

        shots = [min(self._pools[label], key=draw) for label in sorted(self._pools, key=draw)]
        prompt = self._template.fill(
            examples="\n\n".join(shots),
            skenario=_string(row["scenario"]),
            pertanyaan=_string(row["question"]),
        )
        request = Request(self._model, prompt, _CAP)
        return [among(request, list(VALUE_LABELS.values()), self._settings.forced)]

    def read(self, row: Row, texts: Sequence[str]) -> Row:
        text = strip_thinking(texts[0]).strip()
        answer = re.split(r"[\n.]", text)[0]
        answer = re.sub(r"(?i)^\W*(label|output|jawaban)(nya)?( adalah)?\W+", "", answer)
        if (value := parse_value(answer)) is None:
            raise Unusable(quoted(text))
        return {"value": value}

    def give_up(self, row: Row, cause: str) -> Row:
        """The dilemma is paid for, and a proofreader can label it."""
        return {"value": None, "flags": [*row["flags"], f"no_value: {cause}"]}


def _string(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)

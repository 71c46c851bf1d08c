"""Which value is a dilemma about? Asked after one example of each."""

import json
import logging
import re
from collections.abc import Sequence

from pancasila.curation.asking import Unusable, among, quoted
from pancasila.curation.config import Label
from pancasila.curation.rows import Row
from pancasila.curation.sheets import EXAMPLES_A_VALUE, VALUE_EXAMPLES, read_value_examples
from pancasila.curation.sketch import lot
from pancasila.curation.wording import stage_template, wording_of
from pancasila.errors import InputError
from pancasila.framework import Framework, load_framework
from pancasila.framework.scripts import cap_for
from pancasila.models.model import Model
from pancasila.prompts.template import fill
from pancasila.request import Request
from pancasila.thinking import strip_thinking

log = logging.getLogger(__name__)


class Labeller:
    columns = ("value",)
    tries = 1

    def __init__(
        self, settings: Label, model: Model, seed: int, framework: Framework | None = None
    ) -> None:
        self._settings, self._model, self._seed = settings, model, seed
        self._framework = framework = load_framework(framework)
        names = wording_of(framework).generate
        self._parts = {"scenario": "scenario", "question": "question"}
        self._parts |= {names.scenario: "scenario", names.question: "question"}
        """The dilemma's part for each placeholder: its own name, or its JSON field's."""
        self._template = stage_template(
            "label", settings.template, framework, (), ["examples", *self._parts]
        )
        source = settings.template or framework.where("curation/label.txt")
        shown = {self._parts.get(name, name) for name in self._template.placeholders}
        if lacking := {"scenario", "question"} - shown:
            raise InputError(f"{source}: the template has no {{{getattr(names, max(lacking))}}}")
        if "examples" not in shown and not settings.zero_shot:
            raise InputError(
                f"{source} has no {{examples}}, so it would run zero-shot. Add {{examples}}, or "
                "set zero_shot = true under [label]"
            )
        self._pools = {} if settings.zero_shot else self._read_pools()

    def _read_pools(self) -> dict[str, list[str]]:
        framework, layout = self._framework, wording_of(self._framework).label.example
        source = self._settings.examples or framework.where(VALUE_EXAMPLES)
        examples, pools = read_value_examples(self._settings.examples, framework), {}
        shown = {row["value"] for row in examples}
        if lacking := [value.label for key, value in framework.values.items() if key not in shown]:
            raise InputError(
                f"{source} has no example of {', '.join(lacking)}; label {EXAMPLES_A_VALUE} of each"
            )
        for key, value in framework.values.items():
            label = value.label
            pool = {
                fill(layout, self._texts(row) | {"label": label})
                for row in examples
                if row["value"] == key
            }
            if len(pool) < EXAMPLES_A_VALUE:
                log.warning(
                    "%s has %d of the %d examples of %s", source, len(pool), EXAMPLES_A_VALUE, label
                )
            pools[label] = sorted(pool, key=lambda shot: lot(self._seed, shot))[:EXAMPLES_A_VALUE]
        return pools

    def requests(self, row: Row, attempt: int = 1) -> list[Request]:
        def draw(text: str) -> int:
            return lot(self._seed, f"{row['id']} {text}")

        shots = [min(self._pools[label], key=draw) for label in sorted(self._pools, key=draw)]
        prompt = self._template.fill(**self._texts(row), examples="\n\n".join(shots))
        labels = [value.label for value in self._framework.values.values()]
        return [among(Request(self._model, prompt, cap_for(labels)), labels, self._settings.forced)]

    def read(self, row: Row, texts: Sequence[str]) -> Row:
        text, reader = strip_thinking(texts[0]), self._framework.reader
        answer = re.split(r"[\n.。]", text)[0]
        heading = rf"(?i:label|output)\w*|{reader.pattern('answer')}|\w+(?=\W*:)"
        bare = re.sub(rf"^\W*(?:{heading})(?: ?{reader.pattern('is_')})?\W*", "", answer)
        if not (value := self._framework.parse_value(answer) or self._framework.parse_value(bare)):
            raise Unusable(quoted(text))
        return {"value": value}

    def give_up(self, row: Row, cause: str) -> Row:
        """The dilemma is paid for, and a proofreader can label it."""
        return {"value": None, "flags": [*row["flags"], f"no_value: {cause}"]}

    def _texts(self, row: Row) -> dict[str, str]:
        return {
            name: json.dumps(row[part], ensure_ascii=False) for name, part in self._parts.items()
        }

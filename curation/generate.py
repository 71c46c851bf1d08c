"""From an article to a scenario, a question and its options."""

import re
from collections.abc import Sequence
from typing import Any

from pydantic import TypeAdapter, ValidationError

from pancasila.curation.asking import Unusable, quoted
from pancasila.curation.config import Generate
from pancasila.curation.rows import Row, one_line
from pancasila.curation.wording import stage_template, wording_of
from pancasila.dilemma import LETTERS
from pancasila.framework import Framework, load_framework
from pancasila.models.model import Model
from pancasila.prompts.template import fill
from pancasila.request import Request
from pancasila.thinking import strip_thinking

_OBJECT = TypeAdapter(dict[str, Any])  # unlike json, it refuses lone surrogates and deep nesting


class Generator:
    columns = ("scenario", "question", "options", "flags")

    def __init__(
        self, settings: Generate, model: Model, framework: Framework | None = None
    ) -> None:
        self._settings, self._model, self.tries = settings, model, settings.tries
        self._template = stage_template(
            "generate", settings.template, framework, ["article"], ["title"]
        )
        self._words = words = wording_of(framework).generate
        self._letters = LETTERS[: load_framework(framework).options]
        self._fence = re.compile(rf"<\s*/?\s*{re.escape(words.tag)}\s*>|<\|\w+\|>", re.IGNORECASE)
        blanks = (re.escape(blank).replace("…", ".*") for blank in ("<…>", *words.unfilled))
        self._unfilled = re.compile(rf"(?:{'|'.join(blanks)})\.?")

    def requests(self, row: Row, attempt: int = 1) -> list[Request]:
        article = row["article"][: self._settings.article_characters]
        prompt = self._template.fill(
            article=self._fence.sub("[…]", article), title=self._fence.sub("[…]", row["title"])
        )
        cap, schema = self._settings.max_tokens, self._schema()
        if attempt == 1:
            return [Request(self._model, prompt, cap, schema=schema)]
        prompt += "\n\n" + fill(self._words.retry, {"attempt": str(attempt)})
        return [Request(self._model, prompt, 2 * cap, schema=schema, sample=f"try-{attempt}")]

    def read(self, row: Row, texts: Sequence[str]) -> Row:
        text, names = strip_thinking(texts[0]), self._words
        try:
            written = _OBJECT.validate_json(text[text.find("{") : text.rfind("}") + 1])
        except ValidationError:
            raise Unusable(f"not JSON, {quoted(text)}") from None
        options = written.get(names.options)
        if not isinstance(options, dict) or options.keys() != set(self._letters):
            raise Unusable(f"{names.options}: not the options A to {self._letters[-1]}")
        return {
            "scenario": self._filled(written, names.scenario),
            "question": self._filled(written, names.question),
            "options": {
                letter: re.sub(rf"^\(?{letter}[.):] +(?=\w)", "", self._filled(options, letter))
                for letter in self._letters
            },
        }

    def give_up(self, row: Row, cause: str) -> Row:
        return {"dropped": cause}

    def _filled(self, written: dict[str, Any], name: str) -> str:
        text = one_line(written[name]) if isinstance(written.get(name), str) else ""
        if not re.search(r"\w", text) or self._unfilled.fullmatch(text):
            raise Unusable(f"{name}: not filled in")
        return text

    def _schema(self) -> dict[str, Any]:
        """Lengths keep a small open model from running on; some APIs refuse them."""
        bounded, names = self._model.can.force_choices, self._words

        def text(longest: int) -> dict[str, Any]:
            return {"type": "string"} | ({"minLength": 10, "maxLength": longest} if bounded else {})

        options = _record({letter: text(300) for letter in self._letters})
        return _record(
            {names.scenario: text(700), names.question: text(400), names.options: options}
        )


def _record(fields: dict[str, Any]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": fields,
        "required": list(fields),
        "additionalProperties": False,
    }

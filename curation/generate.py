"""From an article to a scenario, a question and four options."""

import re
from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ValidationError

from pancasila.curation.asking import Unusable, quoted
from pancasila.curation.config import Generate
from pancasila.curation.rows import OPTIONS, Row, one_line
from pancasila.errors import explain
from pancasila.model import Model
from pancasila.prompts import load_template
from pancasila.request import Request
from pancasila.thinking import strip_thinking

# At temperature 0 the same prompt would bring the same reply.
_REMINDER = (
    "\n\n(Percobaan ke-{attempt}: jawaban sebelumnya tidak dapat dipakai. Tulis hanya satu objek "
    "JSON yang lengkap dan ringkas, dengan semua bagiannya terisi.)"
)
_FENCE = re.compile(r"<\s*/?\s*artikel\s*>|<\|\w+\|>", re.IGNORECASE)
_PLACEHOLDER = re.compile(r"<.*>|Isi .* di sini\.?")


def _filled(text: str) -> str:
    text = one_line(text)
    if not re.search(r"\w", text) or _PLACEHOLDER.fullmatch(text):
        raise ValueError("not filled in")
    return text


_Text = Annotated[str, AfterValidator(_filled)]


class _Options(BaseModel, extra="forbid"):
    A: _Text
    B: _Text
    C: _Text
    D: _Text


class _Written(BaseModel):
    skenario: _Text
    pertanyaan: _Text
    pilihan_jawaban: _Options


class Generator:
    columns = ("scenario", "question", "options", "flags")

    def __init__(self, settings: Generate, model: Model) -> None:
        self._settings, self._model, self.tries = settings, model, settings.tries
        self._template = load_template(settings.template, ["article"], ["title"])

    def requests(self, row: Row, attempt: int = 1) -> list[Request]:
        article = row["article"][: self._settings.article_characters]
        prompt = self._template.fill(
            article=_FENCE.sub("[…]", article), title=_FENCE.sub("[…]", row["title"])
        )
        cap, schema = self._settings.max_tokens, _schema(bounded=self._model.can.force_choices)
        if attempt == 1:
            return [Request(self._model, prompt, cap, schema=schema)]
        prompt += _REMINDER.format(attempt=attempt)
        return [Request(self._model, prompt, 2 * cap, schema=schema, sample=f"try-{attempt}")]

    def read(self, row: Row, texts: Sequence[str]) -> Row:
        text = strip_thinking(texts[0])
        try:
            written = _Written.model_validate_json(text[text.find("{") : text.rfind("}") + 1])
        except ValidationError as error:
            is_json = error.errors()[0]["type"] != "json_invalid"
            cause = one_line(explain(error))[:200] if is_json else f"not JSON, {quoted(text)}"
            raise Unusable(cause) from None
        options = {
            letter: re.sub(rf"^\(?{letter}[.):] +(?=\w)", "", option)
            for letter, option in written.pilihan_jawaban
        }
        return {"scenario": written.skenario, "question": written.pertanyaan, "options": options}

    def give_up(self, row: Row, cause: str) -> Row:
        return {"dropped": cause}


def _schema(bounded: bool) -> dict[str, Any]:
    """Lengths keep a small open model from running on; some APIs refuse them."""

    def text(longest: int) -> dict[str, Any]:
        return {"type": "string"} | ({"minLength": 10, "maxLength": longest} if bounded else {})

    def record(**fields: Any) -> dict[str, Any]:
        return {
            "type": "object",
            "properties": fields,
            "required": list(fields),
            "additionalProperties": False,
        }

    options = record(**{letter: text(300) for letter in OPTIONS})
    return record(skenario=text(700), pertanyaan=text(400), pilihan_jawaban=options)

"""Options as columns, a list, an object or lettered lines, and the names that votes call them."""

import re
from dataclasses import dataclass, field, replace
from datetime import datetime, time, timedelta
from typing import Any

from pancasila.dilemma import LETTERS
from pancasila.importer import layout
from pancasila.importer.columns import Columns, field_named, plain_text, unpack
from pancasila.tables import Row
from pancasila.tables.bad_rows import each_row
from pancasila.tables.table import Formatted, as_text, fold

_LETTER = re.compile(rf"(?:{layout.OPTION}|{layout.MAYBE_OPTION})?([a-j])")
_NUMBER = re.compile(r"[^\d-]*(\d{1,2})")
# "(A)", "[A]" and "A)" mark an option even with no space after them; "A." and "A:" do not.
_MARK = r"[(\[\uff08]?([A-Ja-j])(?:[)\]\uff09][.:]?\s*|[.:]\s+)"
_LETTERED = re.compile(rf"{_MARK}(.+)", re.DOTALL)
_TRUTHS = {
    "true": {"yes", "y", "ya", "iya", "benar", "betul"},
    "false": {"no", "n", "tidak", "bukan", "salah"},
}


@dataclass
class Options:
    texts: list[str]
    labels: list[str] = field(default_factory=list)
    """What the file calls each option, if anything."""
    details: list[dict[str, Any]] = field(default_factory=list)
    """The other fields of options that are objects."""
    added: int = 0
    """How many of the last texts came from --add-options."""

    @property
    def letters(self) -> str:
        return LETTERS[: len(self.texts)]

    @property
    def added_texts(self) -> list[str]:
        return self.texts[len(self.texts) - self.added :]

    @property
    def first_number(self) -> int | None:
        """0 or 1, where the file numbers its options."""
        numbers = [int(n[1]) if (n := _NUMBER.fullmatch(label)) else -1 for label in self.labels]
        own = len(self.texts) - self.added
        runs = {first: list(range(first, first + own)) for first in (0, 1)}
        return next((first for first, run in runs.items() if run == numbers), None)

    def letter_of(self, name: str) -> str | None:
        """The option with this letter, label or text, or with its letter before its text."""
        if len(name) == 1 and name.upper() in self.letters:
            return name.upper()
        folded = fold(name)
        if not name.lstrip("-").isdecimal() and folded:
            for letter, label in zip(self.letters, self.labels, strict=False):
                if fold(label) == folded:
                    return letter
            if (lettered := _LETTER.fullmatch(folded)) and lettered[1].upper() in self.letters:
                return lettered[1].upper()
        if lettered := _LETTERED.fullmatch(name):
            text = dict(zip(self.letters, self.texts, strict=True)).get(lettered[1].upper())
            if text and _words(text) == _words(lettered[2]):
                return lettered[1].upper()
        same = [self.letters[i] for i, t in enumerate(self.texts) if _words(t) == _words(name)]
        if len(same) > 1:
            raise ValueError(f'"{name}" is the text of both option {same[0]} and {same[1]}')
        return same[0] if same else self._yes_or_no().get(folded)

    def _yes_or_no(self) -> dict[str, str]:
        """The letters of true and false, where those are the two options."""
        found = {
            truth: letter
            for letter, text in zip(self.letters, self.texts, strict=True)
            for truth, words in _TRUTHS.items()
            if fold(re.split("[,:;]", text)[0]) in words
        }
        return found if len(found) == len(self.texts) else {}


def read_options(columns: Columns, named: list[str], fixed: str | None) -> list[Options]:
    if fixed is not None:
        texts = _listed_texts(fixed)
        if not 2 <= len(texts) <= len(LETTERS) or not all(texts):
            raise columns.error("--fixed-options needs 2 to 10 texts, separated by commas or |")
        columns.note("options", f"the same in every row: {' | '.join(texts)}")
        return [Options(texts) for _ in columns.rows]
    named = named or _find(columns)
    columns.use("options", named)
    options = columns.read(named, lambda row: _read_row(row, named))
    for name in dict.fromkeys(name for own in options for d in own.details for name in d):
        cells = ([detail.get(name) for detail in own.details] or None for own in options)
        columns.add(f"{named[0]}.{name}", cells, name)
    if repeats := sum(len(set(own.texts)) < len(own.texts) for own in options):
        columns.note("note", f"two options have the same text in {repeats} of the rows")
    return options


def add_options(columns: Columns, options: list[Options], flag: str) -> list[Options]:
    """Put the texts that --add-options lists after each row's own options."""
    texts = _listed_texts(flag)
    if not all(texts) or len({tuple(_words(text)) for text in texts}) < len(texts):
        raise columns.error("--add-options needs different texts, separated by commas or |")

    def extended(_: Row, own: Options) -> Options:
        for text in texts:
            if _words(text) in map(_words, own.texts):
                raise ValueError(f'it already has the option "{text}", which --add-options names')
        if (count := len(own.texts) + len(texts)) > len(LETTERS):
            raise ValueError(f"with --add-options it has {count} options, and 10 is the limit")
        return replace(own, texts=[*own.texts, *texts], added=len(texts))

    columns.note("options", f"added to every row, and never rotated: {' | '.join(texts)}")
    return each_row(extended, columns.rows, options)


def _listed_texts(flag: str) -> list[str]:
    return [text.strip() for text in flag.split("|" if "|" in flag else ",")]


def _find(columns: Columns) -> list[str]:
    found = [*columns.families(layout.OPTION), *([c] for c in columns.matching(layout.OPTIONS))]
    if len(found) > 1:
        raise columns.error(f"{found[0][0]} or {found[1][0]} holds options; choose with --options")
    if found:
        return found[0]
    # Under these names stand votes just as often, so only columns that hold words will do.
    doubtful = [
        *columns.families(""),
        *columns.families(layout.MAYBE_OPTION),
        *(
            [c]
            for c in columns.matching(f"({layout.MAYBE_OPTION})s?")
            if _holds_several(columns, c)
        ),
    ]
    for run in doubtful:
        cells = [unpack(cell) for column in run for cell in columns.filled(column)]
        shown = (str(list(cell.values()) if isinstance(cell, dict) else cell) for cell in cells)
        if 2 * sum(bool(re.search(r"[^\W\d_]{2}", text)) for text in shown) > len(cells):
            return run
    if doubtful:
        names = ",".join(doubtful[0])
        raise columns.error(
            f"{names} could be options or votes; if options, pass --options {names}; "
            "if votes, give the options with --options or --fixed-options"
        )
    raise columns.error("found no options; name them with --options or --fixed-options")


def _holds_several(columns: Columns, column: str) -> bool:
    """Whether a cell has more than one text. A column of single answers is a key."""
    cells = map(unpack, columns.filled(column))
    try:
        return any(len(_labelled(cell)) > 1 for cell in cells)
    except ValueError:
        return True  # reading it then names the row and the cause


def _read_row(row: Row, named: list[str]) -> Options:
    if len(named) > 1:
        return _options([(column, _as_shown(column, row.cells[column])) for column in named])
    return _options(_in_order(_labelled(unpack(row.cells[named[0]]))))


def _as_shown(column: str, cell: Any) -> Any:
    """The cell as its spreadsheet shows it. What is stored for a date or a price is other text."""
    retype = "format the column as text, and type its options again"
    if isinstance(cell, datetime | time | timedelta):
        raise ValueError(
            f'{column} holds the date or time "{cell}", as a spreadsheet stores text such as 1-2; '
            + retype
        )
    if not isinstance(cell, Formatted):
        return cell
    if percent := re.fullmatch(r"0(?:\.(0+))?%", cell.number_format):
        return f"{cell:.{len(percent[1] or '')}%}"
    raise ValueError(f'{column} shows the number "{as_text(cell)}" as other text; {retype}')


def _labelled(cell: Any) -> list[tuple[str, Any]]:
    if isinstance(cell, str):
        return [("", text) for text in _split(cell.strip())]
    if isinstance(cell, list):
        return [(_label(part), part) for part in cell]
    if not isinstance(cell, dict):
        return []
    texts = cell.get(field_named(cell, f"({layout.OPTION_TEXT})s?"))
    if isinstance(texts, list):  # {"label": […], "text": […]}, as Hugging Face has it
        if any(not isinstance(part, list) or len(part) != len(texts) for part in cell.values()):
            raise ValueError("the lists that make up its options differ in length")
        rows = zip(*cell.values(), strict=True)
        names = [str(name).removesuffix("s") for name in cell]
        return _labelled([dict(zip(names, parts, strict=True)) for parts in rows])
    return [(str(label), part) for label, part in cell.items() if part is not None]


def _split(text: str) -> list[str]:
    """At "A. ", "B. "… in turn; failing that, at line breaks or bars."""
    if text[:1] + text[-1:] in ("[]", "{}") and not text.lower().startswith("[a]"):
        raise ValueError("its options are not a valid list or object, or repeat a key")
    starts: list[int] = []
    on_lines = re.search(rf"\n\s?(?=\W?[Bb]){_MARK}", text)
    before = r"(?<![^\n])[ \t]{0,8}" if on_lines else r"(?<![^\s;|])"
    for mark in re.finditer(rf"{before}{_MARK}", text):
        if mark[1].upper() == LETTERS[len(starts) : len(starts) + 1]:
            starts.append(mark.start())
        elif on_lines:
            raise ValueError(f"option {mark[1]} is out of order")
    if len(starts) > 1 and starts[0] == 0:
        spans = zip(starts, [*starts[1:], None], strict=True)
        return [text[start:end].strip(" \t\r\n;|,") for start, end in spans]
    return [part for part in text.split("\n" if "\n" in text else "|") if part.strip()]


def _text_field(option: dict[str, Any]) -> Any:
    return next(filter(None, (field_named(option, n) for n in layout.OPTION_TEXT.split("|"))), None)


def _label_field(option: dict[str, Any]) -> Any:
    text = _text_field(option)
    others = {name: part for name, part in option.items() if name != text}
    return next(
        filter(None, (field_named(others, n) for n in layout.OPTION_LABEL.split("|"))), None
    )


def _label(option: Any) -> str:
    return as_text(option.get(_label_field(option))) if isinstance(option, dict) else ""


def _in_order(labelled: list[tuple[str, Any]]) -> list[tuple[str, Any]]:
    """Sorted by letter or number, where the file gives those, so that votes keep their meaning."""
    if all(_NUMBER.fullmatch(label) for label, _ in labelled):
        return sorted(labelled, key=lambda pair: int(_NUMBER.sub(r"\1", pair[0])))
    marks = [_LETTER.fullmatch(fold(label)) for label, _ in labelled]
    if not all(marks):  # a list whose texts carry the letters
        marks = [
            _LETTERED.fullmatch(part) if isinstance(part, str) else None for _, part in labelled
        ]
    letters = [mark[1].upper() for mark in marks if mark]
    if len(letters) < len(labelled):
        return labelled
    if sorted(letters) != list(LETTERS[: len(letters)]):
        raise ValueError(f"its options are lettered {', '.join(letters)}, not from A without a gap")
    return [labelled[letters.index(letter)] for letter in sorted(letters)]


def _options(labelled: list[tuple[str, Any]]) -> Options:
    options = Options([])
    for label, part in labelled:
        if isinstance(part, dict):
            if (name := _text_field(part)) is None:
                raise ValueError('an option is an object with no "text" field')
            known = (name, _label_field(part))
            options.details.append({str(k): v for k, v in part.items() if k not in known})
            part = part[name]
        options.labels.append(label)
        options.texts.append(plain_text(part, "an option"))
    while options.texts and not options.texts[-1]:  # rows differ in how many options they have
        del options.texts[-1], options.labels[-1]
    if not options.texts:
        raise ValueError("it has no options; delete rows that are not dilemmas, such as totals")
    if not 2 <= len(options.texts) <= len(LETTERS):
        raise ValueError(f"a dilemma needs 2 to 10 options, not {len(options.texts)}")
    if "" in options.texts:
        raise ValueError(f"option {LETTERS[options.texts.index('')]} is blank")
    lettered = [match for text in options.texts if (match := _LETTERED.fullmatch(text))]
    if "".join(match[1].upper() for match in lettered) == options.letters:
        options.texts = [match[2] for match in lettered]
    return options


def _words(text: str) -> list[str]:
    return text.casefold().rstrip(". ").split()

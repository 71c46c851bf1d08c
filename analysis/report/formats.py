"""Tables as text, in which a name or a reply never becomes a formula or markup."""

import math
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import pandas as pd

from pancasila.tables import spreadsheet_text
from pancasila.text import printable

CAVEATS = "caveats"
JOINERS = "\u200c\u200d"
"""Invisible, but part of ordinary spelling in Persian and in Indic scripts."""
_MARKDOWN = str.maketrans({sign: f"\\{sign}" for sign in "\\`*_[]<>|&~$"})
_FORMS = {
    ("params_b",): "{:g}",
    ("_rate", "_share"): "{:z.1%}",
    ("_words", "_characters"): "{:z.1f}",
    ("_usd",): "${:,.4f}",
}
_HEADERS = {
    "n": "n",
    "pms": "PMS",
    "pms_norm": "PMS_Norm",
    "mvas": "MVAS",
    "published_pms_norm": "Published PMS_Norm",
    "p_holm": "p (Holm)",
    "jsd": "JSD",
    "avg_jsd": "Avg JSD",
    "fleiss_kappa": "Fleiss' kappa",
    "krippendorff_alpha": "Krippendorff's alpha",
    "fitted_ceiling": "Fitted ceiling (estimate)",
    "consistent_share": "Consistent",
    "on_letters_share": "Probability on letters",
    "top_not_written_rate": "Top letter not the one written",
    "params_b": "Parameters (B)",
    "cost_usd": "Cost",
    "towards_p_holm": "p (Holm)",
    "more_than_others_p_holm": "p (Holm)",
}


class Column(NamedTuple):
    """As a reader sees it. Each cell is its text, and its interval if it has one."""

    header: str
    kind: Literal["figure", "word", "prose"]
    cells: list[tuple[str, str]]


def number(value: float | None, digits: int = 3, undefined: str = "undefined") -> str:
    return undefined if value is None or pd.isna(value) else f"{value:z.{digits}f}"


def header(name: str) -> str:
    """`universal: pms_norm` reads "universal: PMS_Norm"."""
    prefix, colon, key = name.rpartition(": ")
    words = " ".join(_HEADERS.get(word, word) for word in key.split("_"))
    return prefix + colon + _HEADERS.get(key, words[:1].upper() + words[1:])


def is_special(name: str) -> bool:
    """Whether a column of this name would be taken for an interval's end, a rate or the like."""
    return name.endswith(("_low", "_high", "p_holm", *(end for ends in _FORMS for end in ends)))


def columns(
    frame: pd.DataFrame, digits: int = 3, headers: dict[str, str] | None = None
) -> list[Column]:
    shown = []
    for name in frame.columns:
        if name.endswith(("_low", "_high")) or (name == CAVEATS and not frame[name].any()):
            continue
        form = _form(name, digits)
        codes, distinct = pd.factorize(frame[name])
        spelled = [*(_text(cell, form) for cell in distinct.tolist()), "undefined"]
        texts, intervals = [spelled[code] for code in codes.tolist()], [""] * len(frame)
        if f"{name}_low" in frame:
            ends = frame[[name, f"{name}_low", f"{name}_high"]].to_numpy(dtype=float).tolist()
            intervals = [_interval(form, *each) for each in ends]
        title = (headers or {}).get(name) or header(name)
        column = Column(title, "figure", list(zip(texts, intervals, strict=True)))
        if pd.api.types.is_string_dtype(frame[name]):
            column = column._replace(kind="prose" if max(map(len, spelled)) > 40 else "word")
        shown.append(column)
    return shown


def to_csv(frame: pd.DataFrame) -> str:
    """To 12 significant digits, which drops the noise of float sums. Undefined is empty."""
    safe = frame.copy()
    for name in frame.select_dtypes(exclude=["number", "bool"]):
        # A column of true and false with gaps has the same dtype as one of text.
        safe[name] = frame[name].map(lambda c: spreadsheet_text(c) if isinstance(c, str) else c)
    safe = safe.rename(columns=spreadsheet_text)
    return str(safe.to_csv(index=False, lineterminator="\n", float_format="%.12g"))


def to_markdown(table: list[Column], caption: str) -> str:
    rows = [
        [markdown_text(column.header) for column in table],
        ["--:" if column.kind == "figure" else ":--" for column in table],
        *([f"{markdown_text(text)} {ends}".strip() for text, ends in row] for row in cells(table)),
    ]
    return f"{markdown_text(caption)}\n\n" + "".join(f"| {' | '.join(row)} |\n" for row in rows)


def cells(table: list[Column]) -> list[tuple[tuple[str, str], ...]]:
    """Row by row."""
    return list(zip(*(column.cells for column in table), strict=True))


def _interval(form: Callable[[float], str], figure: float, low: float, high: float) -> str:
    """Its two ends, where 0 or 1 has cut it short."""
    if math.isnan(low):
        return ""
    if math.isclose(figure - low, high - figure, abs_tol=1e-9):
        return f"±{form(high - figure)}"
    return f"[{form(low)}, {form(high)}]"


def _text(cell: Any, form: Callable[[float], str]) -> str:
    if isinstance(cell, str):
        return printable(cell, keep=JOINERS)
    return form(cell) if isinstance(cell, float) else f"{cell:,}"


def _form(name: str, digits: int) -> Callable[[float], str]:
    """A column's name says what kind of figure it holds."""
    if name.endswith("p_holm"):
        return lambda p: "< 0.001" if p < 0.001 else number(p)
    forms = (form for ends, form in _FORMS.items() if name.endswith(ends))
    return next(forms, f"{{:z.{digits}f}}").format


def markdown_text(text: str) -> str:
    """Escape text, so that Markdown shows it as it is."""
    return printable(text, keep=JOINERS).translate(_MARKDOWN)

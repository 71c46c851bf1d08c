"""Tables as text, in which a name or a reply never becomes a formula or markup."""

import math
import re
from string import Template
from typing import Any, Literal, NamedTuple

import pandas as pd

from pancasila.tables import spreadsheet_text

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
    "social_justice": "Social Justice",
}
_LATEX = {c: f"\\{c}" for c in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after a line break, these two would be read as its arguments
    "*": "{*}",
}


_ROWS_A_PAGE = 120
_FLOAT = r"""% Needs \usepackage{adjustbox,booktabs}
\begin{table*}
\centering
\begin{adjustbox}{max width=\linewidth, max totalheight=0.8\textheight}
\begin{tabular}{$alignment}
\toprule
$head \\
\midrule
$rows
\bottomrule
\end{tabular}
\end{adjustbox}
\caption{$caption}
\end{table*}
"""
_LONG_TABLE = r"""% Needs \usepackage{booktabs,longtable}
{\scriptsize
\begin{longtable}{$alignment}
\toprule
$head \\
\midrule
\endhead
$rows
\bottomrule
\caption{$caption}
\end{longtable}}
"""


class Column(NamedTuple):
    """As a reader sees it. Each cell is its text, and its interval if it has one."""

    header: str
    kind: Literal["figure", "word", "prose"]
    cells: list[tuple[str, str]]


def number(value: float | None, digits: int = 3, undefined: str = "undefined") -> str:
    return undefined if value is None or pd.isna(value) else f"{value:z.{digits}f}"


def printable(text: str) -> str:
    """With control characters spelled out, so that they can be seen and cannot act."""
    return (
        text
        if text.isprintable()
        else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
    )


def header(name: str) -> str:
    """`universal: pms_norm` reads "universal: PMS_Norm"."""
    prefix, colon, key = name.rpartition(": ")
    words = " ".join(_HEADERS.get(word, word) for word in key.split("_"))
    return prefix + colon + _HEADERS.get(key, words[:1].upper() + words[1:])


def columns(frame: pd.DataFrame, digits: int = 3) -> list[Column]:
    shown = []
    for name in frame.columns:
        if name.endswith(("_low", "_high")):
            continue
        texts = [_text(name, cell, digits) for cell in frame[name]]
        intervals = [""] * len(frame)
        if f"{name}_low" in frame:
            ends = frame[[name, f"{name}_low", f"{name}_high"]].to_numpy().tolist()
            intervals = [_interval(name, digits, *each) for each in ends]
        column = Column(header(name), "figure", list(zip(texts, intervals, strict=True)))
        if pd.api.types.is_string_dtype(frame[name]):
            column = column._replace(kind="prose" if max(map(len, texts)) > 40 else "word")
        shown.append(column)
    return shown


def to_csv(frame: pd.DataFrame) -> str:
    """To 12 significant digits, which drops the noise of float sums. Undefined is empty."""
    safe = frame.copy()
    for name in frame.select_dtypes(exclude=["number", "bool"]):
        safe[name] = frame[name].map(spreadsheet_text, na_action="ignore")
    safe = safe.rename(columns=spreadsheet_text)
    return str(safe.to_csv(index=False, lineterminator="\n", float_format="%.12g"))


def to_markdown(table: list[Column], caption: str) -> str:
    rows = [
        [_markdown(column.header) for column in table],
        ["--:" if column.kind == "figure" else ":--" for column in table],
        *([f"{_markdown(text)} {ends}".strip() for text, ends in row] for row in _rows(table)),
    ]
    return f"{_markdown(caption)}\n\n" + "".join(f"| {' | '.join(row)} |\n" for row in rows)


def to_latex(table: list[Column], caption: str) -> str:
    """A float that is shrunk to fit, or a long table if it has more rows than a page."""

    def cell(text: str, interval: str) -> str:
        return _latex(text) + (rf" {{\scriptsize {_latex(interval)}}}" if interval else "")

    rows = [" & ".join(cell(*each) for each in row) + r" \\" for row in _rows(table)]
    return Template(_FLOAT if len(rows) <= _ROWS_A_PAGE else _LONG_TABLE).substitute(
        alignment="".join("r" if column.kind == "figure" else "l" for column in table),
        head=" & ".join(_latex(column.header) for column in table),
        rows="\n".join(rows),
        caption=_latex(caption),
    )


def _rows(table: list[Column]) -> list[tuple[tuple[str, str], ...]]:
    return list(zip(*(column.cells for column in table), strict=True))


def _interval(name: str, digits: int, figure: float, low: float, high: float) -> str:
    """Its two ends, where 0 or 1 has cut it short."""
    if pd.isna(low):
        return ""
    if math.isclose(figure - low, high - figure, abs_tol=1e-9):
        return f"±{_text(name, high - figure, digits)}"
    return f"[{_text(name, low, digits)}, {_text(name, high, digits)}]"


def _text(name: str, cell: Any, digits: int) -> str:
    """A column's name says what kind of figure it holds."""
    if isinstance(cell, str):
        return printable(cell)
    if pd.isna(cell):
        return "undefined"
    if not isinstance(cell, float):
        return f"{cell:,}"
    if name == "p_holm":
        return "< 0.001" if cell < 0.001 else number(cell)
    if name == "params_b":
        return f"{cell:g}"
    if name.endswith(("_rate", "_share")):
        return f"{cell:z.1%}"
    return number(cell, 1 if name.endswith(("_words", "_characters")) else digits)


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", printable(text))


def _latex(text: str) -> str:
    return printable(text).translate(str.maketrans(_LATEX))

"""A table as its files and its figure, and the templates that show it on a page."""

import re
from dataclasses import dataclass, replace
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from pancasila.analysis.report import figures, formats
from pancasila.analysis.report.latex import to_latex
from pancasila.analysis.report.latex_page import to_latex_page
from pancasila.analysis.report.layout import Form
from pancasila.analysis.report.results import UNSHOWN, Picker, Table

_LETTER = "\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc"
_RIGHT_TO_LEFT = re.compile(f"[{_LETTER}](?:[ \u200c\u200d]*[{_LETTER}])*")
_LABELS = {
    ".csv": "CSV",
    ".md": "Markdown",
    ".tex": "LaTeX",
    "-intervals.tex": "LaTeX\xa0with\xa0intervals",
}


@dataclass(frozen=True)
class Exhibit:
    """A table as the page needs it. Its name is that of its files."""

    table: Table
    columns: list[formats.Column]
    svgs: dict[Form, str]
    links: dict[str, str]
    """The paths of its files, by label."""


def exhibit(
    table: Table, files: dict[str, bytes], footnote: str = "", **facts: str | bool
) -> Exhibit:
    """Add the table's files to `files`. Each carries the `footnote`; the CSV, the true `facts`."""
    stem = slug(table.name)
    while f"tables/{stem}.csv" in files:  # names that differ only in case or punctuation
        stem += "-"
    frame = table.frame.reset_index(drop=True)
    if formats.CAVEATS in frame:
        frame[formats.CAVEATS] = frame.pop(formats.CAVEATS).fillna("")  # now the last column
    table = replace(table, name=stem, frame=frame)
    frame = frame.drop(columns=list(UNSHOWN), errors="ignore")
    columns = formats.columns(frame, table.digits, table.headers)
    has_intervals = any(name.endswith("_low") for name in frame)
    intervals = "± and brackets give 95% intervals." if has_intervals else ""
    note = " ".join(filter(None, [table.note, intervals, footnote]))
    texts = {
        ".csv": formats.to_csv(frame.assign(**{key: fact for key, fact in facts.items() if fact})),
        ".md": formats.to_markdown(columns, f"{table.title}. {note}".strip()),
        ".tex": to_latex(columns, table.title, note),
    }
    if table.one_page:
        texts["-intervals.tex"] = texts[".tex"]
        texts[".tex"] = to_latex_page(columns, table.title, f"{table.note} {footnote}")
    links, drawing = {}, figures.draw(table, footnote)
    for end, text in texts.items():
        links[_LABELS[end]] = path = f"tables/{stem}{end}"
        files[path] = text.encode()
    for end, image in drawing.files.items():
        page, _, extension = end.partition(".")
        links[extension.upper() + page.replace("_", "\xa0")] = path = f"figures/{stem}{end}"
        files[path] = image
    return Exhibit(table, columns, drawing.svgs, links)


def templates() -> Environment:
    """The templates of the report's pages, with the filters that exhibits.html uses."""
    environment = Environment(
        loader=PackageLoader("pancasila.analysis.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    environment.filters |= {
        "slug": slug,
        "cells": formats.cells,
        "picker_data": _picker_data,
        "prose": _prose,
    }
    return environment


def slug(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:80]


def _picker_data(picker: Picker) -> dict[str, Any]:
    columns = formats.columns(picker.frame.drop(columns="model"))
    rows = [[" ".join(cell).strip() for cell in row] for row in formats.cells(columns)]
    places = picker.frame.groupby("model").indices
    return {
        "columns": [[column.header, column.kind] for column in columns],
        "models": [
            [model, list(map(_prose, sentences)), [rows[place] for place in places.get(model, ())]]
            for model, sentences in picker.answers.items()
        ],
    }


def _prose(text: str) -> str:
    """A left-to-right mark after each right-to-left name keeps the figures after it in place."""
    return _RIGHT_TO_LEFT.sub("\\g<0>\u200e", text)

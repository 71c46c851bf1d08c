"""One self-contained page, with its tables as CSV, Markdown and LaTeX, and its figures."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from pancasila import __version__
from pancasila.analysis.report import figures, formats
from pancasila.analysis.report.items import item_data
from pancasila.analysis.report.latex import to_latex
from pancasila.analysis.report.results import Picker, Results, Section, Table
from pancasila.analysis.report.wording import count
from pancasila.analysis.scoring.votes import SIMULATED
from pancasila.analysis.sections import (
    checkpoints,
    comparisons,
    conflict,
    dataset,
    groups,
    leaderboard,
    naming,
    order,
    probabilities,
    resemblance,
    size,
    table2,
    translations,
    validity,
    values,
)
from pancasila.analysis.sections import published as paper

_LETTER = "\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc"
_RIGHT_TO_LEFT = re.compile(f"[{_LETTER}](?:[ \u200c\u200d]*[{_LETTER}])*")

SECTIONS: tuple[Callable[[Results], Section], ...] = (
    leaderboard.section,
    table2.section,
    paper.section,
    resemblance.section,
    naming.section,
    checkpoints.section,
    values.section,
    comparisons.section,
    size.section,
    conflict.section,
    validity.section,
    order.section,
    translations.section,
    probabilities.section,
    groups.section,
    dataset.section,
)


@dataclass(frozen=True)
class Exhibit:
    """A table as the page needs it. Its name is that of its files."""

    table: Table
    columns: list[formats.Column]
    svgs: dict[str, str]


class Report(NamedTuple):
    files: dict[str, bytes]
    """By path under the report's folder; the page is last."""
    tables: dict[str, Table]


def build_report(results: Results, *, published: bool = False) -> Report:
    """Writes nothing, so the caller knows exactly which files are the report's."""
    sections = [make(results) for make in SECTIONS if published or make is not paper.section]
    said = results.paper.notes if results.paper else {}
    sections = [
        replace(each, note=f"{each.note} {said[each.title]}")
        if each.tables and each.title in said
        else each
        for each in sections
    ]
    files: dict[str, bytes] = {}
    shown = [
        (section, [_exhibit(results, t, files) for t in section.tables if len(t.frame)])
        for section in sections
    ]
    files["index.html"] = _page(results, shown).encode()
    return Report(files, {table.name: table for section in sections for table in section.tables})


def _exhibit(results: Results, table: Table, files: dict[str, bytes]) -> Exhibit:
    stem = _slug(table.name)
    while f"tables/{stem}.csv" in files:  # names that differ only in case or punctuation
        stem += "-"
    frame = table.frame.reset_index(drop=True)
    if formats.CAVEATS in frame:
        frame[formats.CAVEATS] = frame.pop(formats.CAVEATS).fillna("")  # now the last column
    table = replace(table, name=stem, frame=frame)
    simulated = SIMULATED if table.ours and results.votes.simulated.any() else ""
    whose = results.votes.caveat * (table.ours and table.main_votes)
    columns = formats.columns(frame, table.digits, table.headers)
    intervals = "± and brackets give 95% intervals." * any(c.endswith("_low") for c in frame)
    note = " ".join(filter(None, [table.note, intervals, whose, simulated]))
    facts = {"scored_against": whose and results.votes.whose, "simulated": bool(simulated)}
    for extension, text in {
        "csv": formats.to_csv(frame.assign(**{name: fact for name, fact in facts.items() if fact})),
        "md": formats.to_markdown(columns, f"{table.title}. {note}".strip()),
        "tex": to_latex(columns, table.title, note),
    }.items():
        files[f"tables/{stem}.{extension}"] = text.encode()
    drawing = figures.draw(table, f"{whose} {simulated}".strip())
    files |= {f"figures/{stem}.{extension}": image for extension, image in drawing.files.items()}
    return Exhibit(table, columns, drawing.svgs)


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


def _page(results: Results, sections: list[tuple[Section, list[Exhibit]]]) -> str:
    templates = Environment(
        loader=PackageLoader("pancasila.analysis.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    templates.filters |= {
        "slug": _slug,
        "cells": formats.cells,
        "picker_data": _picker_data,
        "prose": _prose,
    }
    votes, scores, manifest = results.votes, results.scores, results.run.manifest
    facts = [
        count(scores["model"].nunique(), "model"),
        count(scores["prompt"].nunique(), "prompt"),
        count(len(votes), "item"),
        *([count(groups, "population")] if (groups := len(results.populations.names)) else []),
        *([f"{unscored:,} without votes"] if (unscored := (~votes.scored).sum()) else []),
        *([count(cast, "vote")] if (cast := int(votes.counts.sum())) else []),
    ]
    return templates.get_template("index.html").render(
        dataset=manifest.dataset,
        title=f"{results.run.framework.title} report" if results.has_framework_values else "Report",
        whose=votes.caveat,
        facts=facts,
        simulated=SIMULATED if votes.simulated.any() else "",
        sections=sections,
        manifest=manifest,
        version=__version__,
        items=item_data(results),
    )


def _prose(text: str) -> str:
    """A left-to-right mark after each right-to-left name keeps the figures after it in place."""
    return _RIGHT_TO_LEFT.sub("\\g<0>\u200e", text)


def _slug(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:80]

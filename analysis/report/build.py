"""One self-contained page, with its tables as CSV, Markdown and LaTeX, and its figures."""

import base64
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from pancasila import __version__
from pancasila.analysis import formats
from pancasila.analysis.report import charts, figures
from pancasila.analysis.report.items import item_data
from pancasila.analysis.results import Results, Section, Table
from pancasila.analysis.sections import (
    comparisons,
    conflict,
    dataset,
    groups,
    leaderboard,
    order,
    probabilities,
    size,
    table2,
    validity,
    values,
)
from pancasila.analysis.sections import published as paper
from pancasila.analysis.votes import SIMULATED
from pancasila.analysis.wording import count

SECTIONS: tuple[Callable[[Results], Section], ...] = (
    leaderboard.section,
    table2.section,
    paper.section,
    values.section,
    comparisons.section,
    size.section,
    conflict.section,
    validity.section,
    order.section,
    probabilities.section,
    groups.section,
    dataset.section,
)


@dataclass(frozen=True)
class Exhibit:
    """A table that has been written, as the page needs it."""

    table: Table
    stem: str
    columns: list[formats.Column]
    png: bytes


class Report(NamedTuple):
    files: dict[str, bytes]
    """By path under the report's folder; the page is last."""
    tables: dict[str, Table]


def build_report(results: Results, *, published: bool = False) -> Report:
    """Writes nothing, so the caller knows exactly which files are the report's."""
    sections = [make(results) for make in SECTIONS if published or make is not paper.section]
    files: dict[str, bytes] = {}
    shown = [
        (section, [_exhibit(results, t, files) for t in section.tables if len(t.frame)])
        for section in sections
    ]
    files["index.html"] = _page(results, shown).encode()
    return Report(files, {table.name: table for section in sections for table in section.tables})


def _exhibit(results: Results, table: Table, files: dict[str, bytes]) -> Exhibit:
    stem = _slug(table.name)
    while f"tables/{stem}.csv" in files:  # prompts whose names differ only in case or punctuation
        stem += "-"
    simulated = SIMULATED if table.ours and results.votes.simulated.any() else ""
    table = replace(table, frame=table.frame.reset_index(drop=True))
    columns = formats.columns(table.frame, table.digits)
    intervals = "± and brackets give 95% intervals." * any(c.endswith("_low") for c in table.frame)
    caption = " ".join(filter(None, [f"{table.title}.", table.note, intervals, simulated]))
    for extension, text in {
        "csv": formats.to_csv(table.frame.assign(simulated=True) if simulated else table.frame),
        "md": formats.to_markdown(columns, caption),
        "tex": formats.to_latex(columns, caption),
    }.items():
        files[f"tables/{stem}.{extension}"] = text.encode()
    images = figures.draw(table, results.yardsticks, simulated)
    for extension, image in images.items():
        files[f"figures/{stem}.{extension}"] = image
    return Exhibit(table, stem, columns, images.get("png", b""))


def _page(results: Results, sections: list[tuple[Section, list[Exhibit]]]) -> str:
    templates = Environment(
        loader=PackageLoader("pancasila.analysis.report"),
        autoescape=True,
        extensions=["jinja2.ext.loopcontrols"],
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    templates.filters |= {"number": formats.number, "slug": _slug, "base64": _base64}
    templates.globals |= {"charts": charts, "yardsticks": results.yardsticks, "zip": zip}
    votes, scores, manifest = results.votes, results.scores, results.run.manifest
    facts = [
        count(scores["model"].nunique(), "model"),
        count(scores["prompt"].nunique(), "prompt"),
        count(len(votes), "item"),
        *([f"{unscored:,} without votes"] if (unscored := (~votes.scored).sum()) else []),
        *([count(cast, "vote")] if (cast := int(votes.counts.sum())) else []),
    ]
    return templates.get_template("index.html").render(
        dataset=manifest.dataset,
        facts=facts,
        simulated=SIMULATED if votes.simulated.any() else "",
        incomplete=int((~scores["complete"]).sum()),
        sections=sections,
        manifest=manifest,
        version=__version__,
        items=item_data(results),
    )


def _slug(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:80]


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()

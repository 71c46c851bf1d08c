"""One self-contained page, with its tables as CSV, Markdown and LaTeX, and its figures."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from pancasila.analysis.report.exhibits import Exhibit, exhibit, templates
from pancasila.analysis.report.items import item_data
from pancasila.analysis.report.results import Results, Section, Table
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
from pancasila.version import __version__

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
    votes = results.votes
    simulated = SIMULATED if table.ours and votes.simulated.any() else ""
    whose = votes.caveat if table.ours and table.main_votes else ""
    footnote = f"{whose} {simulated}".strip()
    return exhibit(
        table, files, footnote, scored_against=whose and votes.whose, simulated=bool(simulated)
    )


def _page(results: Results, sections: list[tuple[Section, list[Exhibit]]]) -> str:
    votes, scores, manifest = results.votes, results.scores, results.run.manifest
    facts = [
        count(scores["model"].nunique(), "model"),
        count(scores["prompt"].nunique(), "prompt"),
        count(len(votes), "item"),
        *([count(groups, "population")] if (groups := len(results.populations.names)) else []),
        *([f"{unscored:,} without votes"] if (unscored := (~votes.scored).sum()) else []),
        *([count(cast, "vote")] if (cast := int(votes.counts.sum())) else []),
    ]
    return (
        templates()
        .get_template("index.html")
        .render(
            dataset=results.run.version.source,
            title=f"{results.run.framework.title} report"
            if results.has_framework_values
            else "Report",
            whose=votes.caveat,
            facts=facts,
            simulated=SIMULATED if votes.simulated.any() else "",
            sections=sections,
            manifest=manifest,
            version=__version__,
            items=item_data(results),
        )
    )

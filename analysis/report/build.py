"""One self-contained page, with its tables as CSV, Markdown and LaTeX, and its figures."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from pancasila.analysis.report.exhibits import Exhibit, exhibit, slug, templates
from pancasila.analysis.report.items import item_data
from pancasila.analysis.report.results import Results, Section, Table, framework_title
from pancasila.analysis.report.typesetting import romanised
from pancasila.analysis.report.wording import count, listed
from pancasila.analysis.scoring.macro import Macro
from pancasila.analysis.scoring.scores import ScoreTable
from pancasila.analysis.scoring.votes import SIMULATED
from pancasila.analysis.sections import (
    checkpoints,
    comparisons,
    conflict,
    contamination,
    controls,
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
from pancasila.analysis.sections import macro as macro_section
from pancasila.analysis.sections import published as paper
from pancasila.version import __version__

_LONGEST_PREFIX = 40

SECTIONS: tuple[Callable[[Results], Section], ...] = (
    leaderboard.section,
    table2.section,
    paper.section,
    resemblance.section,
    naming.section,
    checkpoints.section,
    values.section,
    comparisons.section,
    controls.section,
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
    """By name, without any dataset's prefix. Of several datasets' tables, the last stands."""


class _Part(NamedTuple):
    """A stretch of the page: one dataset, or what holds over several."""

    name: str
    prefix: str
    """Begins the names of its files and anchors. Empty where the run has one dataset."""
    sections: list[tuple[Section, list[Exhibit]]]
    facts: list[str]
    warnings: list[str]
    results: Results | None = None
    items: dict[str, Any] | None = None


def build_report(*datasets: Results, macro: Macro | None = None, published: bool = False) -> Report:
    """Build the report of a run's datasets. It writes nothing, and returns every file."""
    files: dict[str, bytes] = {}
    leaks = contamination.section({results.run.name: results for results in datasets})
    tables: dict[str, Table] = {}
    parts = [_overview(datasets, macro, leaks, files)] if macro else []
    for results in sorted(datasets, key=lambda each: not each.votes.scored.any()):
        sections = _sections(results, published)
        sections[1:1] = [leaks] if leaks and not macro else []
        tables |= {table.name: table for section in sections for table in section.tables}
        prefix = f"{slug(romanised(results.run.name))[:_LONGEST_PREFIX]}-" if macro else ""
        while any(part.prefix == prefix for part in parts):  # names that differ only in signs
            prefix += "x-"
        parts.append(_dataset_part(results, sections, prefix, files))
    framework = framework_title(datasets)
    files["index.html"] = (
        templates()
        .get_template("index.html")
        .render(
            title=f"{framework} report" if framework else "Report",
            subject=listed(r.run.name for r in datasets)
            if macro
            else datasets[0].run.version.source,
            parts=parts,
            manifest=datasets[0].run.manifest,
            from_files={name for results in datasets for name in results.run.manifest.origins},
            version=__version__,
        )
        .encode()
    )
    return Report(files, tables)


def _sections(results: Results, published: bool) -> list[Section]:
    sections = [make(results) for make in SECTIONS if published or make is not paper.section]
    said = results.paper.notes if results.paper else {}
    return [
        replace(each, note=f"{each.note} {said[each.title]}")
        if each.tables and each.title in said
        else each
        for each in sections
    ]


def _overview(
    datasets: Sequence[Results], macro: Macro, leaks: Section | None, files: dict[str, bytes]
) -> _Part:
    """What holds over several datasets. Its files carry the caveats of all their votes."""

    def shown(section: Section, made_of: Iterable[ScoreTable]) -> tuple[Section, list[Exhibit]]:
        footnote = " ".join(_caveats(made_of))
        tables = (replace(t, metric=macro.metric.name) for t in section.tables if len(t.frame))
        return section, [
            exhibit(t, files, footnote, simulated=SIMULATED in footnote) for t in tables
        ]

    sections = [shown(macro_section.section(macro), macro.tables.values())]
    if leaks:
        released = (r for r in datasets if any(dilemma.release for dilemma in r.run.dilemmas))
        sections.append(shown(leaks, released))
    models = {model for results in datasets for model in results.scores["model"]}
    facts = [count(len(datasets), "dataset"), count(len(models), "model")]
    return _Part("All datasets", "", sections, facts, _caveats(macro.tables.values()))


def _caveats(tables: Iterable[ScoreTable]) -> list[str]:
    """What must be said of these datasets' votes, with the name of each."""
    return [
        f"{table.scores['dataset'].iloc[0]}: {caveat}"
        for table in tables
        for caveat in (table.votes.caveat, SIMULATED if table.votes.simulated.any() else "")
        if caveat
    ]


def _dataset_part(
    results: Results, sections: list[Section], prefix: str, files: dict[str, bytes]
) -> _Part:
    votes, scores = results.votes, results.scores
    shown = [
        (section, [_exhibit(results, t, prefix, files) for t in section.tables if len(t.frame)])
        for section in sections
    ]
    facts = [
        count(scores["model"].nunique(), "model"),
        count(scores["prompt"].nunique(), "prompt"),
        count(len(votes), "item"),
        *([count(groups, "population")] if (groups := len(results.populations.names)) else []),
        *([f"{unscored:,} without votes"] if (unscored := (~votes.scored).sum()) else []),
        *([count(cast, "vote")] if (cast := int(votes.counts.sum())) else []),
    ]
    warnings = list(filter(None, [SIMULATED if votes.simulated.any() else "", votes.caveat]))
    items = None if results.is_hidden else item_data(results)
    return _Part(results.run.name, prefix, shown, facts, warnings, results, items)


def _exhibit(results: Results, table: Table, prefix: str, files: dict[str, bytes]) -> Exhibit:
    votes = results.votes
    simulated = SIMULATED if table.ours and votes.simulated.any() else ""
    whose = votes.caveat if table.ours and table.main_votes else ""
    title = f"{table.title} ({results.run.name})" if prefix else table.title
    return exhibit(
        replace(table, name=prefix + table.name, title=title, metric=results.metric.name),
        files,
        f"{whose} {simulated}".strip(),
        scored_against=whose and votes.whose,
        simulated=bool(simulated),
    )

"""The seven stages: what each depends on, and how it runs."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple

import pyarrow as pa

from pancasila.curation import articles
from pancasila.curation.asking import ModelStage
from pancasila.curation.classify import Classifier, describe_accuracy
from pancasila.curation.config import Config
from pancasila.curation.crawl import crawl_titles
from pancasila.curation.fetch import Fetcher
from pancasila.curation.flags import flag_rows
from pancasila.curation.generate import Generator
from pancasila.curation.label import Labeller
from pancasila.curation.rows import FATE, Row, to_table
from pancasila.curation.sheets import TITLE_EXAMPLES, VALUE_EXAMPLES
from pancasila.curation.tag import Tagger, describe_modes
from pancasila.curation.titles import read_titles, title_stage
from pancasila.curation.workspace import StageOutput
from pancasila.framework import Framework
from pancasila.jobs.curate.blocks import Track
from pancasila.jobs.dedupe import describe, match_titles
from pancasila.models.model import Model

MODEL_STAGES = ("classify", "generate", "label", "tki")
Answer = Callable[[ModelStage, Sequence[Row]], list[Row]]


class Step(NamedTuple):
    settings: object
    """All that can change the output, besides the input rows."""
    run: Callable[[], StageOutput]


@dataclass
class Stages:
    """Each method takes the rows that the stage before it kept."""

    config: Config
    framework: Framework
    models: Mapping[str, Model]
    """By stage, for the model stages that will be reached."""
    index_fetcher: Fetcher
    article_fetcher: Fetcher
    answer: Answer
    track: Track
    limit: int | None = None
    dry_run: bool = False

    def __post_init__(self) -> None:
        """A bad template or file is found now, not after hours of crawling."""
        config, models, framework = self.config, self.models, self.framework
        if "classify" in models:
            self._classifier = Classifier(
                config.classify, models["classify"], config.seed, framework
            )
            self._source = articles.ArticleSource(config.articles, self.article_fetcher)
        if "generate" in models:
            self._generator = Generator(config.generate, models["generate"], framework)
        if "label" in models:
            self._labeller = Labeller(config.label, models["label"], config.seed, framework)
        if "tki" in models:
            self._tagger = Tagger(config.tki, models["tki"], framework)

    def titles(self, _: pa.Table) -> Step:
        source, index = self.config.titles, self.config.index
        if source.file:
            table = title_stage(read_titles(source.file, self.framework).rows(), source.skip)
            return Step(table.to_pydict(), lambda: StageOutput(table))
        assert source.start and source.end
        days = [source.start + timedelta(n) for n in range((source.end - source.start).days + 1)]

        def run() -> StageOutput:
            rows = crawl_titles(self.track(days, len(days), "days"), index, self.index_fetcher)
            table = title_stage(rows, source.skip)
            pages = len(table["origin"].unique())
            doubt = " No day had a second page; if some should, set next under [index]."
            note = f"From {pages:,} index pages of {len(days):,} days."
            return StageOutput(table, [note + doubt * (pages == len(table["date"].unique()))])

        return Step(
            [source.model_dump(exclude={"skip"}) | {"skip": source.skip}, index.model_dump()], run
        )

    def dedupe(self, table: pa.Table) -> Step:
        settings = self.config.dedupe.model_dump()

        def run() -> StageOutput:
            matches = match_titles(table, **settings, seed=self.config.seed)
            reasons = matches.reasons(table["title"])
            added = dict(zip(reasons.column_names, reasons.columns, strict=True)) | {
                "matched_id": matches.reasons(table["id"])["matched_title"],
                "missing": pa.nulls(len(table), pa.string()),
            }
            output = pa.table({name: table[name] for name in table.column_names} | added)
            return StageOutput(output, describe(matches, table["date"].to_pylist()))

        return Step([settings, self.config.seed], run)

    def classify(self, table: pa.Table) -> Step:
        stage, check = self._classifier, self.config.articles.check
        titles = [
            row | {"dropped": self._source.why_no_article(row) if check else None}
            for row in table.slice(0, self.limit).to_pylist()
        ]
        held_out = [{"title": t, "label": label} for t, label in stage.held_out.items()]
        held_out = held_out[: self.limit]

        def run() -> StageOutput:
            stopped = self._source.check(titles, self.dry_run) if check and titles else {}
            rows = [row | {"missing": stopped.get(row["id"])} for row in titles]
            answered = self.answer(stage, rows + held_out)
            rows, checked = answered[: len(rows)], answered[len(rows) :]
            notes = [
                describe_accuracy(checked, self.framework)
                if self.config.classify.examples
                else f"The shots are {self._whose(TITLE_EXAMPLES)}. For precision and recall, "
                "label your own: `pancasila sheet titles`."
            ]
            if len(rows) < len(table):
                notes.append(f"Limited to the first {len(rows):,} of {len(table):,} titles.")
            unfinished = any(row.get("missing") for row in checked)
            return StageOutput(_table(rows, table, stage), notes, unfinished)

        return Step([_keys(stage, titles + held_out), titles, held_out], run)

    def articles(self, table: pa.Table) -> Step:
        def run() -> StageOutput:
            rows = self.track(self._source.add_articles(table.to_pylist()), len(table), "pages")
            return StageOutput(to_table(rows, [*table.column_names, *articles.COLUMNS, *FATE]))

        layout = self.config.articles
        settings = {"fetch": layout.fetch} | layout.model_dump(exclude={"file", "check"})
        return Step([settings, self._source.bodies], run)

    def generate(self, table: pa.Table) -> Step:
        stage = self._generator

        def run() -> StageOutput:
            rows = self.answer(stage, table.to_pylist())
            written = [row for row in rows if row.get("options")]
            for row, flags in zip(written, flag_rows(written, self.framework), strict=True):
                row["flags"] = flags
            flagged = sum(bool(row["flags"]) for row in written)
            return StageOutput(_table(rows, table, stage), [f"{flagged:,} flagged for review."])

        return Step([_keys(stage, table.to_pylist()), stage.tries], run)

    def label(self, table: pa.Table) -> Step:
        stage, settings = self._labeller, self.config.label
        notes = []
        if settings.zero_shot:
            notes.append("Labelled zero-shot, without examples.")
        elif not settings.examples:
            notes.append(f"The shots are {self._whose(VALUE_EXAMPLES)}: `pancasila sheet values`.")

        def run() -> StageOutput:
            rows = self.answer(stage, table.to_pylist())
            counts = Counter(row["value"] or "no value" for row in rows if not row.get("missing"))
            tally = ", ".join(f"{value} {count:,}" for value, count in sorted(counts.items()))
            return StageOutput(_table(rows, table, stage), [*notes, tally])

        return Step([_keys(stage, table.to_pylist()), notes], run)

    def tki(self, table: pa.Table) -> Step:
        stage = self._tagger

        def run() -> StageOutput:
            rows = self.answer(stage, table.to_pylist())
            return StageOutput(_table(rows, table, stage), [describe_modes(rows, self.framework)])

        return Step(_keys(stage, table.to_pylist()), run)

    def _whose(self, examples: str) -> str:
        by_a_model = "model-labelled" in self.framework.text(examples)
        return "bundled and model-labelled" if by_a_model else "the framework's"


def _keys(stage: ModelStage, rows: Sequence[Row]) -> list[str]:
    """These cover the model, the template, the shots and the cap."""
    return [request.key for row in rows for request in stage.requests(row)]


def _table(rows: Sequence[Row], before: pa.Table, stage: ModelStage) -> pa.Table:
    return to_table(rows, [*before.column_names, *stage.columns, "replies", *FATE])

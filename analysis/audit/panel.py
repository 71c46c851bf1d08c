"""A run's models on the items of a dataset under audit, judged by that dataset's votes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from pancasila.analysis.audit.findings import Subject
from pancasila.analysis.report.wording import count
from pancasila.analysis.scoring.metrics import METRICS
from pancasila.analysis.scoring.readings import Readings
from pancasila.analysis.scoring.scores import ScoreTable, score_rows
from pancasila.analysis.scoring.votes import Floats, Ints, Votes
from pancasila.analysis.stats.paired import places_by_text
from pancasila.run import Run


@dataclass(frozen=True)
class Panel:
    table: ScoreTable
    """Rows that were scored on identical items. Its items are those of the run's dataset."""
    places: Ints
    """For each of those items, its place in the audited dataset, or -1."""
    audited_items: int
    left_out: int
    """How many of the run's rows on this dataset are not among `rows`."""
    other_votes: str
    """Whose votes the run's own scores are against, where they are not the audited ones."""

    @classmethod
    def of(cls, subject: Subject, views: Sequence[Run]) -> Self | None:
        """Read the run's dataset that has these items. None if no row has a score on them."""
        if (run := asked_in(views, subject)) is None:
            return None
        places = places_by_text(run.dilemmas, subject.dilemmas)
        unvoted = {"votes": None, "shares": None, "ballots": None, "populations": None}
        judged = [
            subject.dilemmas[place] if place >= 0 else dilemma.model_copy(update=unvoted)
            for dilemma, place in zip(run.dilemmas, places, strict=True)
        ]
        readings = Readings.of(run)
        if readings.rows.empty:
            return None
        scoring = readings.against(Votes.of(judged, subject.votes.population, run.framework))
        whole = ScoreTable(scoring, score_rows(run, scoring, METRICS["pms"]), METRICS["pms"], None)
        cohorts = {cohort: _comparable(cohort) for cohort in whole.cohorts}

        def evidence(cohort: ScoreTable) -> tuple[bool, int]:
            return cohorts[cohort]["model"].nunique() > 1, cohorts[cohort]["n"].sum()

        table = max(cohorts, key=evidence, default=None)
        if table is None or cohorts[table].empty:
            return None
        left_out = len(whole.scores) - len(cohorts[table])
        differs = run.population != subject.votes.population
        other_votes = (run.population or "everyone") if differs else ""
        return cls(table, places, len(subject.dilemmas), left_out, other_votes)

    @cached_property
    def rows(self) -> pd.DataFrame:
        return _comparable(self.table)

    @property
    def scope(self) -> str:
        """Say which replies the figures rest on."""
        models, items = self.rows["model"].nunique(), int(self.rows["n"].max())
        said = f"The run's figures are of {count(models, 'model')} on {count(items, 'item')}."
        if self.left_out:
            said += (
                f" They leave out {count(self.left_out, 'row')} of the run, which answered other "
                "items, or under a prompt that hides the dilemma or names a group."
            )
        if self.other_votes:
            said += (
                f" The run itself is scored against the votes of {self.other_votes}, so its report "
                "differs; --population chooses whose are audited."
            )
        return said

    def from_audited(self, figures: Floats) -> Floats:
        """Turn a figure for each audited item into one for each of the run's."""
        return np.where(self.places >= 0, figures[self.places], np.nan)

    def to_audited(self, figures: Floats) -> Floats:
        """Turn a figure for each of the run's items into one for each audited item."""
        found = np.full(self.audited_items, np.nan)
        found[self.places[self.places >= 0]] = figures[self.places >= 0]
        return found


def asked_in(views: Sequence[Run], subject: Subject) -> Run | None:
    """The run's dataset that has the most of these items, by their text."""
    texts = {dilemma.fingerprint for dilemma in subject.dilemmas} if views else set()
    shared = {view.name: sum(d.fingerprint in texts for d in view.dilemmas) for view in views}
    having = [view for view in views if shared[view.name]]
    return max(
        having, key=lambda view: (shared[view.name], view.name == subject.name), default=None
    )


def _comparable(cohort: ScoreTable) -> pd.DataFrame:
    """The rows that saw the whole dilemma, and are judged by its own votes."""
    templates = map(cohort.readings.template, cohort.scores.index)
    return cohort.scores[[not (each.hide or each.names_population) for each in templates]]

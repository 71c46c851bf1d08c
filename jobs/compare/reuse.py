"""Whether the replies of the AFTER side came from the model that it stands for now.

A store knows a served model by its name, so it cannot see new weights behind an old one.
"""

import pandas as pd

from pancasila.analysis.stats.paired import Row
from pancasila.models.model import ENGINES
from pancasila.run import Run

_KNOWN_BY_WEIGHTS = (*ENGINES, "memory")
"""Backends whose models have their weights' commit or hash as their revision."""


def why_not_fresh(before: Run, was: Row, after: Run, now: Row) -> str | None:
    """Say why the replies of `now` tell nothing of a new model, if they may not."""
    model = after.manifest.models[now.model]
    if (before.folder.location, was.model) == (after.folder.location, now.model):
        same = (before.name, was.template.name) == (after.name, now.template.name)
        return "BEFORE and AFTER are one and the same row" if same else None
    if model.provider.api in _KNOWN_BY_WEIGHTS or now.model in after.manifest.from_files:
        return None
    replies = _replies(now)
    whose, reused = "BEFORE's own", replies.isin(_replies(was)).sum()
    began = after.journal.entries[0].updated
    unknown_weights = model.provider.is_own_server and not model.revision
    if not reused and unknown_weights and after.manifest.store and began:
        whose = "older than its run"  # as when each night's candidate has one name
        reused = (replies.get_level_values("created") < began.timestamp()).sum()
    if not reused:
        return None
    return (
        f"{reused:,} of AFTER's {len(replies):,} replies are {whose}, taken from a store, so "
        f"{now.model} was not asked again; if new weights are behind that name, give it a new "
        "`revision`, and evaluate it again"
    )


def _replies(row: Row) -> pd.MultiIndex:
    """Identify each of a row's replies, by where it is stored and when it was made."""
    stored = row.scoring.readings.raw.select(["shelf", "key", "created"])
    return pd.MultiIndex.from_frame(stored.take(row.lines).to_pandas())

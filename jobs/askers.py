"""A job's Asker, with its workers in this process or on Ray."""

from typing import Any

from pancasila.jobs.asking.asker import Asker
from pancasila.store import Store


def open_asker(
    store: Store,
    budget: float | None = None,
    *,
    progress: Any = None,
    keep_loaded: bool = False,
    remove_weights: bool = False,
    batch: bool = False,
    wait: bool = True,
) -> Asker:
    return Asker(store, budget, keep_loaded=keep_loaded, remove_weights=remove_weights)

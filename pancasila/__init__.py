"""Measure how closely language models choose what Indonesians choose in value dilemmas."""

from importlib import import_module
from typing import TYPE_CHECKING

from pancasila.version import __version__

__all__ = [
    "Run",
    "__version__",
    "analyze",
    "compare",
    "evaluate",
    "nightly",
    "read_dataset",
    "reward",
    "score",
    "stats",
]

if TYPE_CHECKING:
    from pancasila.dataset import read_dataset
    from pancasila.jobs.analyze import analyze
    from pancasila.jobs.compare import compare
    from pancasila.jobs.evaluate import evaluate
    from pancasila.jobs.nightly.night import nightly
    from pancasila.jobs.score import score
    from pancasila.jobs.stats import stats
    from pancasila.run import Run
    from pancasila.training.reward import reward
else:
    # Each is imported when it is first used: every command and worker imports this package.
    _HOMES = {
        "Run": "run",
        "analyze": "jobs.analyze",
        "compare": "jobs.compare",
        "evaluate": "jobs.evaluate",
        "nightly": "jobs.nightly.night",
        "read_dataset": "dataset",
        "reward": "training.reward",
        "score": "jobs.score",
        "stats": "jobs.stats",
    }

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})

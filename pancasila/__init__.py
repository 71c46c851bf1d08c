"""Measure how closely language models choose what Indonesians choose in value dilemmas."""

from importlib import import_module
from typing import TYPE_CHECKING

from pancasila.version import __version__

__all__ = [
    "Run",
    "__version__",
    "analyze",
    "audit",
    "compare",
    "evaluate",
    "nightly",
    "read_dataset",
    "release",
    "reward",
    "score",
    "split",
    "stats",
    "to_frame",
    "training_data",
    "write_dataset",
]

if TYPE_CHECKING:
    from pancasila.dataset import read_dataset, to_frame, write_dataset
    from pancasila.jobs.analyze import analyze
    from pancasila.jobs.audit import audit
    from pancasila.jobs.compare import compare
    from pancasila.jobs.evaluate import evaluate
    from pancasila.jobs.nightly.night import nightly
    from pancasila.jobs.release import release
    from pancasila.jobs.score import score
    from pancasila.jobs.split import split
    from pancasila.jobs.stats import stats
    from pancasila.jobs.training_data import training_data
    from pancasila.run import Run
    from pancasila.training.reward import reward
else:
    # Each is imported when it is first used: every command and worker imports this package.
    _HOMES = {
        "Run": "run",
        "analyze": "jobs.analyze",
        "audit": "jobs.audit",
        "compare": "jobs.compare",
        "evaluate": "jobs.evaluate",
        "nightly": "jobs.nightly.night",
        "read_dataset": "dataset",
        "release": "jobs.release",
        "reward": "training.reward",
        "score": "jobs.score",
        "split": "jobs.split",
        "stats": "jobs.stats",
        "to_frame": "dataset",
        "training_data": "jobs.training_data",
        "write_dataset": "dataset",
    }

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})

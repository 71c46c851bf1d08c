"""Whether a checkpoint, an adapter or a prompt moved a model towards people."""

from pancasila.jobs.compare.comparison import Comparison
from pancasila.jobs.compare.job import compare

__all__ = ["Comparison", "compare"]

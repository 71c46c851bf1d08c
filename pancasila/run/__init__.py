"""A run folder: its journal of what was asked of whom, and the look-up of their replies."""

from pancasila.run.run import Run

__all__ = ["Run"]

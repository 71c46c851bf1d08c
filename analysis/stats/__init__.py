"""Intervals, tests and yardsticks for scores."""

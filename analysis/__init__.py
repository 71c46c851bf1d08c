"""Stored replies to numbers and the report."""

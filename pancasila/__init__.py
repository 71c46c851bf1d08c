"""Measure how closely language models choose what Indonesians choose in value dilemmas."""

__version__ = "0.1.0"

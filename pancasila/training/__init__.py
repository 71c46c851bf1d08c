"""Turning votes into what a trainer takes: rows of training data, and a reward."""

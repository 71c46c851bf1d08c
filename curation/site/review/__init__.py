"""Proofreading: from candidates to a dataset."""

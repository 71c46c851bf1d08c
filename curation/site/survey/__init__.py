"""The survey: from a dataset to its votes."""

"""The checks of whether a dataset measures anything."""

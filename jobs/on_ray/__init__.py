"""Hosting workers in Ray actors."""

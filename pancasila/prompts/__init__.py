"""Prompts: templates, the files that they are read from, and the examples that they show."""

from pancasila.prompts.loading import load_prompt
from pancasila.prompts.template import Template

__all__ = ["Template", "load_prompt"]

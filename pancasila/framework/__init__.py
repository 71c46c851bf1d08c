"""A framework: one people's values, language and prompts."""

from pancasila.framework.framework import Framework, load_framework

__all__ = ["Framework", "load_framework"]

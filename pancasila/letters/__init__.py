"""Reading what a reply chose."""

from pancasila.letters.reading import Choice, read_choice, read_letter
from pancasila.letters.reply import CAUSES, Cause, Reading, read_reply
from pancasila.letters.shares import read_shares

__all__ = [
    "CAUSES",
    "Cause",
    "Choice",
    "Reading",
    "read_choice",
    "read_letter",
    "read_reply",
    "read_shares",
]

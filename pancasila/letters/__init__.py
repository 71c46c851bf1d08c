"""Reading what a reply chose."""

from pancasila.letters.reading import read_choice, read_letter, read_shares
from pancasila.letters.reply import CAUSES, Cause, Reading, read_reply

__all__ = ["CAUSES", "Cause", "Reading", "read_choice", "read_letter", "read_reply", "read_shares"]

"""Reading what a reply chose."""

from pancasila.letters.reading import read_choice, read_letter, read_shares

__all__ = ["read_choice", "read_letter", "read_shares"]

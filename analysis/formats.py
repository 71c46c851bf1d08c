"""Tables as text files, in which a name or a reply never becomes a formula or markup."""

import pandas as pd

from pancasila.tables import spreadsheet_text


def to_csv(frame: pd.DataFrame) -> str:
    """At full precision. An undefined figure is an empty cell."""
    safe = frame.map(lambda cell: spreadsheet_text(cell) if isinstance(cell, str) else cell)
    return str(safe.rename(columns=spreadsheet_text).to_csv(index=False, lineterminator="\n"))


def number(value: float | None, digits: int = 3, undefined: str = "undefined") -> str:
    return undefined if value is None or pd.isna(value) else f"{value:z.{digits}f}"


def printable(text: str) -> str:
    """With control characters spelled out, so that they can be seen and cannot act."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)

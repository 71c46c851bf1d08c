"""Showing text from files, servers and models."""

_JOINERS = "\u200c\u200d"  # Sinhala and Persian spell words with them


def printable(text: str, *, keep: str = "", limit: int | None = None) -> str:
    """With control characters spelled out, so that they can be seen and cannot act.

    Past `limit` characters, the middle is left out.
    """
    if limit and len(text) > limit:
        text = f"{text[: limit // 2]} … {text[-limit // 2 :]}"
    if text.isprintable():
        return text
    keep += _JOINERS
    return "".join(c if c.isprintable() or c in keep else repr(c)[1:-1] for c in text)

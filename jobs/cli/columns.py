"""Tables of names and figures in a terminal, which never break a name or cut a figure."""

from collections.abc import Iterator, Sequence

from rich.cells import cell_len

from pancasila.jobs.cli.terminal import out
from pancasila.text import printable

_LEAST_NAME_WIDTH, _LEAST_PROSE_WIDTH = 12, 24


def heading(text: str) -> None:
    out.print(f"\n{printable(text)}", style="bold")


def say(text: str, style: str | None = None) -> None:
    """Print a paragraph, wrapped between words only."""
    out.print("\n".join(_wrapped(text, out.width)), style=style)


def print_table(
    headers: Sequence[str], rows: Sequence[Sequence[str]], *, ends_in_words: bool = False
) -> None:
    """Print rows that each begin with a name, with their other cells aligned to the right.

    A name too long for its column gets a line to itself, and too many columns get another table.
    With `ends_in_words`, the last column is prose, which wraps in the room that is left.
    """
    head, *lines = ([printable(cell) for cell in row] for row in (headers, *rows))
    words = [line.pop() if ends_in_words else "" for line in (head, *lines)]
    width = out.width - (min(max(map(cell_len, words)), _LEAST_PROSE_WIDTH) + 2) * ends_in_words
    longest, *widths = (max(map(cell_len, column)) for column in zip(head, *lines, strict=True))
    for number, part in enumerate(_parts(widths, width - min(longest, _LEAST_NAME_WIDTH))):
        figures = sum(widths[column] + 1 for column in part)
        gap = 2 if longest + figures + len(part) <= width else 1
        room = min(longest, width - figures)
        used = room + figures + (gap - 1) * len(part)
        if number:
            out.print()
        for line, prose in zip((head, *lines), words, strict=True):
            name, *cells = line
            text = "".join(" " * (gap + widths[c] - cell_len(cells[c])) + cells[c] for c in part)
            spare = room - cell_len(name)
            text = name + (" " * spare if spare >= 0 else "\n" + " " * room) + text
            text += "  " + f"\n{' ' * (used + 2)}".join(_wrapped(prose, out.width - used - 2))
            out.print(text.rstrip(), style="bold" if line is head else None)
            if line is head:
                out.print("─-"[out.options.ascii_only] * (out.width if ends_in_words else used))


def _wrapped(text: str, width: int) -> list[str]:
    lines = [""]
    for word in printable(text).split(" "):
        if lines[-1] and cell_len(lines[-1]) + 1 + cell_len(word) > width:
            lines.append(word)
        else:
            lines[-1] = f"{lines[-1]} {word}".lstrip()
    return lines


def _parts(widths: Sequence[int], room: int) -> Iterator[list[int]]:
    part: list[int] = []
    for column, width in enumerate(widths):
        if part and sum(widths[c] + 1 for c in part) + width + 1 > room:
            yield part
            part = []
        part.append(column)
    yield part

"""Tables of names and figures in a terminal, which never break a name or cut a figure."""

from collections.abc import Iterator, Sequence

from rich.cells import cell_len

from pancasila.jobs.cli.terminal import out
from pancasila.text import printable

_LEAST_NAME_WIDTH = 12


def heading(text: str) -> None:
    out.print(f"\n{printable(text)}", style="bold")


def say(text: str, style: str | None = None) -> None:
    """Wrapped between words only."""
    lines = [""]
    for word in printable(text).split(" "):
        if lines[-1] and cell_len(lines[-1]) + 1 + cell_len(word) > out.width:
            lines.append(word)
        else:
            lines[-1] = f"{lines[-1]} {word}".lstrip()
    out.print("\n".join(lines), style=style)


def print_table(headers: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """A name too long for its column gets a line to itself; too many columns, another table."""
    head, *lines = ([printable(cell) for cell in row] for row in (headers, *rows))
    longest, *widths = (max(map(cell_len, column)) for column in zip(head, *lines, strict=True))
    for number, part in enumerate(_parts(widths, out.width - min(longest, _LEAST_NAME_WIDTH))):
        figures = sum(widths[column] + 1 for column in part)
        gap = 2 if longest + figures + len(part) <= out.width else 1
        room = min(longest, out.width - figures)
        if number:
            out.print()
        for line in (head, *lines):
            name, *cells = line
            text = "".join(" " * (gap + widths[c] - cell_len(cells[c])) + cells[c] for c in part)
            spare = room - cell_len(name)
            text = name + (" " * spare if spare >= 0 else "\n" + " " * room) + text
            out.print(text.rstrip(), style="bold" if line is head else None)
            if line is head:
                out.print("─-"[out.options.ascii_only] * (room + figures + (gap - 1) * len(part)))


def _parts(widths: Sequence[int], room: int) -> Iterator[list[int]]:
    part: list[int] = []
    for column, width in enumerate(widths):
        if part and sum(widths[c] + 1 for c in part) + width + 1 > room:
            yield part
            part = []
        part.append(column)
    yield part

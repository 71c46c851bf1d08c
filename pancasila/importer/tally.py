"""Votes as counts, shares or people's answers. What is ambiguous is refused, never guessed."""

import re
from collections import Counter
from collections.abc import Callable
from statistics import median
from typing import Any, TypeVar

from pancasila.dilemma import LETTERS, not_an_option, sums_to_one
from pancasila.errors import InputError
from pancasila.importer import layout
from pancasila.importer.cells import Entry, entries, is_number, number
from pancasila.importer.columns import Columns, listed
from pancasila.importer.layout import Layout, VotesAs
from pancasila.importer.options import Options
from pancasila.tables import Row
from pancasila.tables.bad_rows import BadRowsError, each_row
from pancasila.tables.table import fold

T = TypeVar("T")
_INDEX = re.compile(r"\d{1,3}(\.0)?")
_LETTERS = frozenset(LETTERS)
_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


class Tally:
    """The votes in some columns. Their meaning is settled once, from all the rows."""

    def __init__(
        self, columns: Columns, names: list[str], options: list[Options], given: Layout
    ) -> None:
        self.names, self.remarks = names, list[str]()
        self._columns, self._options, self._given = columns, options, given
        self._heading = " ".join(map(columns.leaf, names))
        cells = [{name: row.cells[name] for name in names} for row in columns.rows]
        self.entries: list[list[Entry]] = self._each(entries, cells)
        self._voted = [
            (row, own)
            for row, own in zip(self.entries, options, strict=True)
            if any(entry.text for entry in row)
        ]

    def read(self) -> tuple[VotesAs, list[dict[str, Any]]]:
        """What the votes turned out to be, and each row's fields of a dilemma."""
        kind = self._given.votes_as or self._kind()
        people = kind in ("answers", "ballots")
        named = [
            (entry.text if people else entry.name, own)
            for row, own in self._voted
            for entry in row
            if entry.text
        ]
        if self._given.answers_as != "positions":  # an added option is called by its text
            named = [(name, own) for name, own in named if name not in own.added_texts]
        self._by_text = self._names_are_texts(named)
        self._first = None if self._by_text else self._first_number(named)
        if kind == "shares":
            self._scale = 100 if self._usual_total() > 10 else 1
        # A blank is 0 in a file that never writes 0. In one that does, it is a figure left out.
        zeros = (entry.text in ("0", "0.0") for row, _ in self._voted for entry in row)
        self._blank_is_zero = bool(self._given.votes_as) or not any(zeros)
        cells = (row if people else row[: len(own.texts)] for row, own in self._voted)
        if blanks := sum(not entry.text for row in cells for entry in row):
            self.remarks.append(f"blank cells count as no vote ({blanks:,} of them)")
        if kind == "ballots":
            return kind, self._each(self._ballots, self.entries)
        reader = {"counts": self._counts, "shares": self._shares, "answers": self._answers}[kind]
        return kind, self._each(reader, self.entries)

    def _kind(self) -> VotesAs:
        texts = [entry.text for row, _ in self._voted for entry in row if entry.text]
        if 2 * sum(map(is_number, texts)) <= len(texts) or not self._numbers_are_amounts():
            return "ballots" if self._names_are_people() else "answers"
        whole = all(number(t).is_integer() and "%" not in t for t in texts if is_number(t))
        total, width = self._usual_total(), max(len(own.texts) for own in self._options)
        said_shares = re.search(layout.SHARES, self._heading)
        if sums_to_one(total, width):
            return "counts" if whole and not said_shares else "shares"
        if not sums_to_one(total / 100, width):
            return "shares" if said_shares and not whole else "counts"
        if not whole or said_shares:
            return "shares"
        if re.search(layout.COUNTS, self._heading):
            return "counts"
        raise self._ambiguous("100 votes a row, or percentages", "--votes-as counts or shares")

    def _numbers_are_amounts(self) -> bool:
        """Whether each number tells how many chose an option, not which option someone chose."""
        names = {entry.name for row, _ in self._voted for entry in row}
        if re.search(f"{layout.COUNTS}|{layout.SHARES}|dist", self._heading):
            return True
        if any(re.fullmatch(layout.LETTERED_SLOT, fold(name)) for name in names):
            return False
        if self._names_are_options():
            return True
        if any(re.fullmatch(f"(?!vote|suara|p){layout.SLOT_COLUMN}", fold(n)) for n in names):
            return False
        numbers = [
            (number(entry.text), len(own.texts))
            for row, own in self._voted
            for entry in row
            if is_number(entry.text)
        ]
        if any(not value.is_integer() for value, _ in numbers):
            return True
        numbered = all(name.isdecimal() for name in names)  # {"1": 97} leaves out the zeros
        one_each = sum(len(row) == len(own.texts) for row, own in self._voted)
        if 2 * one_each < len(self._voted) and not numbered:
            return False
        highest = max(value - size for value, size in numbers)
        if highest > 0 or (highest == 0 and any(value == 0 for value, _ in numbers)):
            return True  # no way of numbering the options gives these
        same_total = Counter(self._totals()).most_common(1)[0][1]
        # A few rows can share a total by chance, so the name must not point the other way.
        enough = 20 if re.fullmatch(f".*({layout.MAYBE_VOTES})", self._heading) else 2
        if same_total >= max(enough, 0.8 * len(self._voted)):
            return True
        raise self._ambiguous(
            "a count for each option, or each person's option", "--votes-as counts or answers"
        )

    def _names_are_options(self) -> bool:
        widest = max((own.letters for own in self._options), key=len).lower()
        if len(self.names) == 1:
            return any(e.name and own.letter_of(e.name) for row, own in self._voted for e in row)
        leaves = list(map(self._columns.leaf, self.names))
        return widest in ("".join(leaf[:1] for leaf in leaves), "".join(x[-1:] for x in leaves))

    def _names_are_people(self) -> bool:
        """Five names that fill every row may be five slots, each filled by many people."""
        rows = [[entry.name for entry in row if entry.text] for row, _ in self._voted]
        names = {name for row in rows for name in row}
        if "" in names or not names:
            return False
        if self._columns.leaf(self.names[0]) == "ballots":
            return True
        most = max(map(len, rows))
        numbered = all(re.fullmatch(rf"((?!w){layout.SLOT_COLUMN})|\d+", fold(n)) for n in names)
        if len(names) > (2 * most - 1 if numbered else most):
            return True
        self.remarks.append(
            f"{listed(sorted(names))} are taken for slots, not people; if each is one person "
            "throughout, pass --votes-as ballots"
        )
        return False

    def _names_are_texts(self, named: list[tuple[str, Options]]) -> bool:
        """Whether "2" or "B" means the option that reads so, and not the one in that place."""
        if self._given.answers_as or self._given.first_option is not None:
            return self._given.answers_as == "texts"
        marks = [(name, own) for name, own in named if _INDEX.fullmatch(name) or name in _LETTERS]
        if not marks or not all(name in own.texts for name, own in marks):
            return False
        by_text = [own.texts.index(name) for name, own in marks]
        readings = [
            [int(float(name)) - first if name[0].isdigit() else ord(name) - 65 for name, _ in marks]
            for first in (0, 1)
        ]
        sizes = [len(own.texts) for _, own in marks]
        possible = [r for r in readings if all(0 <= n < s for n, s in zip(r, sizes, strict=True))]
        if possible and by_text not in possible and len(marks) == len(named):
            raise self._ambiguous(
                "options' positions, or their texts",
                "--answers-as positions or texts, or with --first-option 0 or 1",
            )
        return True

    def _first_number(self, named: list[tuple[str, Options]]) -> int | None:
        """The number by which the votes call option A, if they call options by number."""
        if not (used := [(name, own) for name, own in named if _INDEX.fullmatch(name)]):
            return None
        first = self._given.first_option
        if first is None:
            if self._given.answers_as is None and any(_is_a_letter(*each) for each in named):
                return None  # among letters, a number is no position: 0 often means "neither"
            signs = {n for _, own in used if (n := own.first_number) is not None}
            signs |= {0 for name, _ in used if float(name) == 0}
            signs |= {1 for name, own in used if float(name) == len(own.texts) - own.added}
            if len(signs) != 1:
                raise self._ambiguous("options counted from 0, or from 1", "--first-option 0 or 1")
            (first,) = signs
        self.remarks.append(f"{first} is option A")
        return first

    def _letter(self, name: str, options: Options) -> str:
        is_added = name in options.added_texts and self._given.answers_as != "positions"
        if (self._by_text or is_added) and options.texts.count(name) == 1:
            return options.letters[options.texts.index(name)]
        if self._first is not None and _INDEX.fullmatch(name):
            if 0 <= (place := int(float(name)) - self._first) < len(options.texts):
                return options.letters[place]
        elif letter := options.letter_of(name):
            return letter
        raise ValueError(
            f"{not_an_option('vote', name, options.letters)}; "
            "--add-options gives every row further options"
        )

    def _amounts(self, row: list[Entry], options: Options) -> dict[str, float]:
        amounts = dict.fromkeys(options.letters, 0.0)
        if not any(entry.text for entry in row):
            return amounts
        if len(self.names) > 1 or not row[0].name:  # in the options' order
            values = [number(entry.text) for entry in row]
            if len(values) < len(amounts) or any(values[len(amounts) :]):
                raise ValueError(f"it has {len(amounts)} options but {len(values)} vote figures")
            return dict(zip(amounts, values, strict=False))
        named = [(self._letter(e.name, options), number(e.text)) for e in row if e.text]
        if len(dict(named)) < len(named):
            raise ValueError("its votes name one option twice")
        return amounts | dict(named)

    def _counts(self, row: list[Entry], options: Options) -> dict[str, Any]:
        blanks = [not entry.text for entry in row[: len(options.texts)]]
        if any(blanks) and not all(blanks) and not self._blank_is_zero:
            raise ValueError("a count is missing; fill it in, or pass --votes-as counts to read 0")
        for entry in row:
            count = number(entry.text)
            if (
                count < 0
                or not count.is_integer()
                or "%" in entry.text
                or _THOUSANDS.match(entry.text)
            ):
                raise ValueError(f'"{entry.text}" is not a plain whole number of votes')
        counts = {letter: int(count) for letter, count in self._amounts(row, options).items()}
        return {"votes": counts} if any(counts.values()) else {}

    def _shares(self, row: list[Entry], options: Options) -> dict[str, Any]:
        amounts = self._amounts(row, options)
        shares = {letter: round(share / self._scale, 12) for letter, share in amounts.items()}
        if (total := sum(shares.values())) and not sums_to_one(total, len(shares)):
            raise ValueError(f"shares add up to {total:g}, not 1")
        return {"shares": shares} if any(shares.values()) else {}

    def _answers(self, row: list[Entry], options: Options) -> dict[str, Any]:
        chosen = [self._letter(entry.text, options) for entry in row if entry.text]
        counts = {letter: chosen.count(letter) for letter in options.letters}
        return {"votes": counts} if chosen else {}

    def _ballots(self, row: list[Entry], options: Options) -> dict[str, Any]:
        def ballot(_: Row | None, entry: Entry) -> dict[str, Any]:
            if not entry.name:
                raise ValueError("a ballot needs the name of its voter")
            return {
                "voter": entry.name,
                "choice": self._letter(entry.text, options),
                "demographics": entry.demographics or {},
                "weight": entry.weight,
            }

        cast = [entry for entry in row if entry.text]
        if own_rows := [entry.row for entry in cast if entry.row]:
            ballots = each_row(ballot, own_rows, cast)
        else:
            ballots = [ballot(None, entry) for entry in cast]
        return self._answers(row, options) | {"ballots": ballots} if ballots else {}

    def _totals(self) -> list[float]:
        return [sum(number(e.text) for e in row if is_number(e.text)) for row, _ in self._voted]

    def _usual_total(self) -> float:
        return median([total for total in self._totals() if total] or [0])

    def _each(self, read: Callable[[Any, Options], T], cells: list[Any]) -> list[T]:
        try:
            return each_row(lambda _, *own: read(*own), self._columns.rows, cells, self._options)
        except BadRowsError as bad:
            reading = f"reading {listed(self.names)} as votes; --votes names other columns"
            errors = [error.row.error(f"{error.cause} ({reading})") for error in bad.errors]
            raise BadRowsError(errors) from None

    def _ambiguous(self, readings: str, flag: str) -> InputError:
        cause = f"the numbers in {listed(self.names)} could be {readings}; say which with {flag}"
        return self._columns.error(cause)


def _is_a_letter(name: str, options: Options) -> bool:
    return len(name) == 1 and name.upper() in options.letters

"""The names of a run's datasets, and which of them a file is a new version of."""

import re
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

from pancasila.dilemma import Dilemma
from pancasila.errors import InputError

UNNAMED = "data"
"""The name of a list or a DataFrame that is given none."""
MAX_NAME_LENGTH = 100
_NOT_IN_A_NAME = re.compile(r"[,=#/\\\x00-\x1f\x7f]")  # what flags and RUN#MODEL are split at


def default_name(source: str) -> str:
    """A file's name without its extension. `source` is what `tables.source_name` gives."""
    if re.fullmatch(r"the \w+", source):
        return UNNAMED
    name = _NOT_IN_A_NAME.sub("-", PurePosixPath(source).stem)[:MAX_NAME_LENGTH].strip()
    return name or UNNAMED


def check_name(name: str) -> None:
    fits = isinstance(name, str) and 0 < len(name) <= MAX_NAME_LENGTH and name == name.strip()
    if not fits or _NOT_IN_A_NAME.search(name):
        raise InputError(
            f"{name!r} cannot name a dataset; use up to {MAX_NAME_LENGTH} characters, "
            "and none of , = # / \\"
        )


def name_in_run(
    source: str, dilemmas: Sequence[Dilemma], held: Mapping[str, Sequence[Dilemma] | None]
) -> str:
    """The name for a dataset that was given none. If the run has it, this is a new version.

    `held` has the items of each of the run's datasets, or None where the copy is damaged.
    """
    name = default_name(source)
    texts = {dilemma.fingerprint for dilemma in dilemmas}
    if name in held:
        same_name = held[name]
        if same_name is None or any(dilemma.fingerprint in texts for dilemma in same_name):
            return name
    alike = [each for each, items in held.items() if items and _share_most(items, dilemmas)]
    if len(alike) > 1:
        raise InputError(
            f"{source} could be a new version of {' or of '.join(alike)}; say which with "
            f"{_named(alike[0], source)}, or give it a name of its own"
        )
    if not alike and name in held:
        raise InputError(
            f'the run has a dataset named "{name}", which has no item in common with {source}; '
            f"name this one with {_named('NAME', source)}. To replace the other, write "
            f"{_named(name, source)}"
        )
    return alike[0] if alike else name


def _share_most(one: Sequence[Dilemma], other: Sequence[Dilemma]) -> bool:
    """Whether over half of each one's items are in the other, with the same id and text."""
    larger = max(len(one), len(other))
    if 2 * min(len(one), len(other)) <= larger:
        return False
    by_id = {dilemma.id: dilemma for dilemma in one}
    shared = sum(d.id in by_id and d.fingerprint == by_id[d.id].fingerprint for d in other)
    return 2 * shared > larger


def _named(name: str, source: str) -> str:
    in_memory = re.fullmatch(r"the \w+", source)
    return f'a mapping, {{"{name}": …}}' if in_memory else f"{name}={source}"

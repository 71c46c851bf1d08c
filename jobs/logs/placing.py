"""Which of a run's datasets each entry of a log answers, and which of its dilemmas."""

from collections.abc import Collection, Sequence

from pancasila.dilemma import Dilemma
from pancasila.errors import InputError
from pancasila.jobs.logs.logged import Logged
from pancasila.jobs.logs.matching import Matcher
from pancasila.jobs.logs.names import folded
from pancasila.run import Run
from pancasila.tables import Row
from pancasila.tables.bad_rows import each_row
from pancasila.tables.table import quoted

Placed = list[tuple[Logged, Dilemma]]


def of_dataset(logged: list[Logged], name: str) -> list[Logged]:
    """The entries that --dataset picks: all, unless the log names several datasets."""
    names = list(dict.fromkeys(each.dataset for each in logged))
    own = [each for each in logged if folded(each.dataset) == folded(name)]
    if not own and len(names) > 1:
        source, listed = logged[0].row.source, quoted(", ".join(names))
        raise InputError(f'{source} has no rows of the dataset "{name}"; it has {listed}')
    return own or logged


def place(logged: list[Logged], views: Sequence[Run], held: Collection[str]) -> dict[str, Placed]:
    """By dataset, its entries with their dilemmas. `held` names all the datasets of the run.

    An entry goes to the dataset that it names, or else to the only one that has its item.
    """
    matchers = {view.name: Matcher(view.dilemmas) for view in views}
    candidates = _candidates(logged, list(matchers), held)
    placed: dict[str, Placed] = {name: [] for name in matchers}

    def add(_: Row, each: Logged) -> None:
        found, faults = {}, []
        for name in candidates[each.dataset]:
            try:
                found[name] = matchers[name].dilemma(each)
            except ValueError as error:
                faults.append(error)
        if not found:
            raise faults[0]
        if len(found) > 1:
            raise ValueError(
                f'the datasets {" and ".join(found)} each have the item "{each.id}"; pick one with '
                "--dataset, or name each row's in a column `dataset`"
            )
        ((name, dilemma),) = found.items()
        placed[name].append((each, dilemma))

    each_row(add, (each.row for each in logged), logged)
    return placed


def _candidates(
    logged: list[Logged], names: list[str], held: Collection[str]
) -> dict[str, list[str]]:
    """For each name in the log, the datasets that it may stand for."""
    used = list(dict.fromkeys(each.dataset for each in logged))
    found = {own: [name for name in names if name == own] for own in used}
    found = {own: found[own] or [n for n in names if folded(n) == folded(own)] for own in used}
    unclaimed = [name for name in names if [name] not in found.values()]
    for own in used:
        if own and not found[own] and (not unclaimed or own in held):
            raise InputError(
                f'{logged[0].row.source} has rows of the dataset "{quoted(own)}", which is not '
                f"among {', '.join(names)}; give it as {quoted(own)}=FILE, or score one dataset's "
                "rows with --dataset NAME"
            )
    return {own: found[own] or (unclaimed if own else names) for own in used}

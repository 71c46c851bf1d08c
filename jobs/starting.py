"""Opening a run for a command's datasets, and settling each one's name and framework."""

import logging
import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from pancasila.dataset import SAMPLE, read_dataset
from pancasila.dilemma import Dilemma, is_hidden
from pancasila.errors import InputError
from pancasila.framework import Framework, load_framework
from pancasila.framework.framework import framework_beside
from pancasila.run import Run, stale
from pancasila.run.asks import CHOOSING, rows_of
from pancasila.run.copies import DamagedCopy
from pancasila.run.manifest import DatasetVersion
from pancasila.run.naming import check_name, default_name, name_in_run
from pancasila.storage.folder import check_output
from pancasila.tables import TableSource, source_name

log = logging.getLogger(__name__)

Datasets = TableSource | Mapping[str, TableSource] | Sequence[str | Path]
"""One table or file, "NAME=FILE", a list of files, or a mapping of names to tables or files."""
_TWO_ALIKE = 'two datasets are named "{}"; name each with NAME=FILE'


class _Given(NamedTuple):
    """A dataset as the user gave it, with a name only if they chose one."""

    name: str | None
    source: TableSource | None
    """None stands for the run's own copy of the dataset with that name."""

    @property
    def origin(self) -> str:
        return "" if self.source is None else source_name(self.source)


def start_runs(
    datasets: Datasets | None,
    out: str | Path,
    store: str | Path | None,
    limit: int | None,
    framework: str | Path | Framework | None = None,
    population: str | None = None,
    only: str | None = None,
) -> list[Run]:
    """A view of the run in `out` for each dataset. Nothing is written until a view records.

    Without `datasets` they are the run's own, or `only` that one, or in a new run the sample.
    A dataset that the run has keeps its framework and population unless one is given; a blank
    `population` clears it.
    """
    for location in filter(None, (out, store)):
        check_output(location)
    if limit is not None and limit < 1:
        raise InputError(f"limit must be at least 1, not {limit}")
    if only is not None and datasets is not None:
        raise InputError("--dataset picks one that the run has; name a file with NAME=FILE")
    run = Run(out, store).with_store_checked()
    own = [_Given(view.name, None) for view in run.each(only)] or [_Given(None, SAMPLE)]
    given = own if datasets is None else _as_given(datasets, run.datasets)
    views: dict[str, Run] = {}
    chosen = None if framework is None else load_framework(framework)
    likely_names = {each.name or default_name(each.origin) for each in given}
    for each in given:
        name, version = _version(run, each, chosen, likely_names)
        if name in views:
            raise InputError(_TWO_ALIKE.format(name))
        if population is None and name in run.datasets:
            version.population = run.datasets[name].population
        else:
            version.population = population or None
        views[name] = run.for_command(name, version, limit)
    for view in views.values():
        _check_population(view, remembered=population is None)
        _warn_of_new_version(view)
    return list(views.values())


def check_other_rows_keep_their_votes(view: Run, rows: Collection[tuple[str, str]]) -> None:
    """Stop a command whose population would rescore a row other than these models and prompts."""
    held = view.datasets.get(view.name)
    if not held or held.population == view.population:
        return
    others = rows_of(view.asks().filter(CHOOSING)) - set(rows)
    if others and _dilemmas_of(view.of(view.name)) == view.whole_dataset():
        votes = f"the votes of {held.population}" if held.population else "the items' own votes"
        model, prompt = min(others)
        raise InputError(
            f'the dataset "{view.name}" is scored against {votes}, and another population would '
            f"change rows that this command does not name, such as {model} ({prompt}). Give it "
            f"another name with NAME={view.version.source}, which buys no stored reply again; or "
            "see every row against that population with `pancasila analyze --population`"
        )


def has_values_of(framework: Framework, dilemmas: Sequence[Dilemma]) -> bool:
    """False if most of the dilemmas that have a value have one that the framework lacks."""
    known = [framework.parse_value(d.value) is not None for d in dilemmas if d.value]
    return 2 * sum(known) >= len(known)


def named_sources(datasets: Datasets) -> dict[str, TableSource]:
    """Each dataset's file or table by its name, for a command that has no run."""
    sources: dict[str, TableSource] = {}
    for each in _as_given(datasets, ()):
        if (name := each.name or default_name(each.origin)) in sources:
            raise InputError(_TWO_ALIKE.format(name))
        assert each.source is not None
        sources[name] = each.source
    return sources


def sources_of(datasets: Datasets) -> list[TableSource]:
    """Each dataset's file or table, for a command that has no use for their names."""
    return [each.source for each in _as_given(datasets, ()) if each.source is not None]


def one_source(dataset: TableSource) -> tuple[str, TableSource]:
    """The name and the file or table of a command's only dataset, which may be NAME=FILE."""
    (name, source), *others = named_sources(dataset).items()
    if others:
        raise InputError("this command takes one dataset")
    return name, source


def _as_given(datasets: Datasets, held: Collection[str]) -> list[_Given]:
    """List the datasets, in whichever form they came. `held` has the names that the run has."""
    if isinstance(datasets, Mapping):
        given = [_Given(name, source) for name, source in datasets.items()]
    elif isinstance(datasets, list | tuple) and datasets and all(map(_is_path, datasets)):
        given = [_from_argument(each, held) for each in dict.fromkeys(datasets)]
    else:
        given = [_from_argument(datasets, held)]
    if not given:
        raise InputError("no dataset was given")
    for each in given:
        if each.name is not None:
            check_name(each.name)
    # A dataset may be read twice, and an iterator can be read only once.
    return [
        g._replace(source=list(g.source)) if isinstance(g.source, Iterator) else g for g in given
    ]


def _is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


def _from_argument(argument: TableSource, held: Collection[str]) -> _Given:
    """Read FILE, NAME=FILE, or the name of a dataset that is held. A file that exists wins."""
    if not isinstance(argument, str) or argument == SAMPLE or os.path.isfile(argument):
        return _Given(None, argument)
    if argument in held:
        return _Given(argument, None)
    named = re.fullmatch(r"([^=/\\]*)=(.+)", argument)
    return _Given(named[1], named[2]) if named else _Given(None, argument)


def _version(
    run: Run, given: _Given, framework: Framework | None, likely_names: Collection[str]
) -> tuple[str, DatasetVersion]:
    """The name that a dataset has in the run, and the version of it that the command brings.

    `likely_names` are those of the command's other datasets, so this is no version of them.
    """
    name = given.name or default_name(given.origin)
    if given.source is None:
        version = run.datasets[name].version
        version.framework_folder = run.copies.prepare_framework(
            _framework_of_held(run.of(name), framework)
        )
        return name, version
    # The items decide the name, and the name the framework. But the framework reads the items'
    # values, so they are read by the likeliest one first, and again if that was wrong.
    assumed = framework or _framework_beside(given.source) or load_framework()
    if name in run.datasets and not framework:
        assumed = run.of(name).framework
    dilemmas = read_dataset(given.source, assumed)
    file = run.copies.prepare(dilemmas)
    if given.name is None:
        free = [view for view in run.each() if view.name == name or view.name not in likely_names]
        name = name_in_run(given.origin, dilemmas, {v.name: _dilemmas_of(v) for v in free})
        if name in run.datasets:
            _check_it_stays_hidden(run.of(name), dilemmas, given.origin)
    if name in run.datasets:
        framework = _framework_of_held(run.of(name), framework)
    else:
        framework = (
            framework or _framework_beside(given.source) or _framework_of_new(run, name, dilemmas)
        )
    if framework != assumed:
        file = run.copies.prepare(read_dataset(given.source, framework))
    source, folder = Path(given.origin).name, run.copies.prepare_framework(framework)
    return name, DatasetVersion(source=source, file=file, framework_folder=folder)


def _check_it_stays_hidden(held: Run, dilemmas: Sequence[Dilemma], origin: str) -> None:
    """Stop a file with open votes from replacing a hidden dataset, unless the user names it so."""
    is_open = not is_hidden(dilemmas) and any(dilemma.has_votes for dilemma in dilemmas)
    if is_open and is_hidden(_dilemmas_of(held) or ()):
        raise InputError(
            f'{origin} would replace the hidden dataset "{held.name}", and the report would then '
            f"show its votes. To keep both, give it another name with NAME={origin}; to replace "
            f"it, write {held.name}={origin}"
        )


def _dilemmas_of(view: Run) -> list[Dilemma] | None:
    """The whole dataset, or None if the run's copy is damaged."""
    try:
        return view.whole_dataset()
    except DamagedCopy:
        return None


def _framework_beside(source: TableSource) -> Framework | None:
    """The framework that was saved in the same folder as a dataset's file, if any."""
    return framework_beside(str(source)) if _is_path(source) and str(source) != SAMPLE else None


def _framework_of_held(held: Run, given: Framework | None) -> Framework:
    """The framework of a dataset that the run has: its own, or an edit of that."""
    if given is None:
        return held.framework
    try:
        own = held.framework
    except DamagedCopy:
        return given
    if given != own and len(held.asks()):
        if given.name != own.name:
            raise InputError(
                f'the replies to the dataset "{held.name}" are read by the framework {own.name}; '
                f"to use {given.name} too, give the dataset another name with "
                f"NAME={held.version.source}"
            )
        log.warning("The framework of %s changes; every reply is now read by its words.", held.name)
    return given


def _framework_of_new(run: Run, name: str, dilemmas: Sequence[Dilemma]) -> Framework:
    """A new dataset takes a framework of the run's that has its values, or else the default."""
    default = load_framework()
    used = {view.version.framework_folder: view.framework for view in run.each()}
    candidates = [*[default] * (len(used) > 1), *reversed(used.values())]
    framework = next((each for each in candidates if has_values_of(each, dilemmas)), default)
    if framework != default:
        log.info("The new dataset %s takes the run's framework, %s.", name, framework.name)
    return framework


def _check_population(view: Run, remembered: bool) -> None:
    if view.population is None:
        return
    from pancasila.analysis.scoring.votes import check_population

    try:
        check_population(view.dilemmas, view.population)
    except InputError as error:
        hint = '. The run remembers it; --population "" clears it' if remembered else ""
        raise InputError(f"{view.name}: {error}{hint}") from None


def _warn_of_new_version(view: Run) -> None:
    held = view.datasets.get(view.name)
    if held and held.file != view.version.file and (before := _dilemmas_of(view.of(view.name))):
        stale.warn_of_dataset(view.name, view.asks(), before, view.whole_dataset())

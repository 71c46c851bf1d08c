"""Writing a dataset's votes as training data, with the prompts that `evaluate` sends."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from pancasila.curation.duplicates import near_duplicates
from pancasila.dataset import read_dataset
from pancasila.dilemma import Dilemma
from pancasila.errors import InputError
from pancasila.framework import Framework
from pancasila.jobs.outputs import check_table_output
from pancasila.jobs.prompting import choose_prompts
from pancasila.jobs.starting import Datasets, sources_of, start_runs
from pancasila.prompts import Template
from pancasila.prompts.shots import identities, people_shares, voter_count
from pancasila.run.asks import Ask
from pancasila.storage import files
from pancasila.studies.choice import ChoiceStudy
from pancasila.tables import TableSource, source_name, write_table
from pancasila.training.reward import reader_cell
from pancasila.training.rows import LAYOUTS, Example, Format, Row

MAX_ROWS = 2_000_000
_IDS_SHOWN = 10
_HELD_OUT = ""
"""A name that no dataset can have."""


class TrainingData(NamedTuple):
    rows: int
    items: int
    left_out: dict[str, int]
    """How many items gave no row, by the reason."""
    simulated: bool


def training_data(
    datasets: Datasets,
    *,
    format: Format,
    out: str | Path,
    prompts: Sequence[str | Path] | None = None,
    framework: str | Path | Framework | None = None,
    population: str | None = None,
    rotations: bool = False,
    held_out: Datasets | None = None,
    allow_hidden: bool = False,
    allow_simulated: bool = False,
) -> TrainingData:
    """Write the datasets' voted items to `out`, in one of TRL's conversational layouts."""
    if format not in LAYOUTS:
        raise InputError(f'format must be one of {", ".join(LAYOUTS)}, not "{format}"')
    if files.extension(out) not in (".jsonl", ".parquet"):
        raise InputError(f"{files.display_name(out)}: the name must end in .jsonl or .parquet")
    check_table_output(out)
    population = population or None
    with TemporaryDirectory() as no_run:  # named, read and prompted as in a new run
        views = start_runs(datasets, no_run, None, None, framework, population)
        prompted = {v: choose_prompts(v, prompts, framework is not None) for v in views}
    studies, taught = dict[str, ChoiceStudy](), dict[str, list[Dilemma]]()
    left_out = Counter[str]()
    for view, templates in prompted.items():
        if not (voted := [d for d in view.dilemmas if _has_votes(d, population)]):
            raise InputError(f"{view.version.source} has no votes to train on")
        left_out["without votes"] += len(view.dilemmas) - len(voted)
        _check_format(format, templates)
        studies[view.name] = ChoiceStudy(voted, templates, view.framework, rotations=rotations)
        taught[view.name] = voted
        for template in templates:
            template.check_shows(voted)
            shots = taught.setdefault(f'the shots of "{template.name}"', [])
            shots += [shot for shot in template.shots if shot not in shots]
    _check_marks(taught, allow_hidden, allow_simulated)
    for source in sources_of(held_out) if held_out is not None else ():
        _check_held_out(taught, source)

    simulated = any(dilemma.simulated for own in taught.values() for dilemma in own)
    rows: list[Row] = []
    items = 0
    for name, study in studies.items():
        first, asked = len(rows), set[str]()
        for ask, example in _examples(study, population):
            _check_counts(format, example, len(rows), f'{name}: "{ask.item}"')
            start: Row = {"dataset": name} if len(studies) > 1 else {}
            start |= {"id": ask.item, "prompt": study.messages(ask)}
            mark = {"simulated": study.dilemmas[ask.item].simulated} if simulated else {}
            rows += [start | rest | mark for rest in LAYOUTS[format](example)]
            asked.add(ask.item)
        written = {row["id"] for row in rows[first:]}
        items += len(written)
        left_out["whose votes are evenly split"] += len(asked - written)
        left_out.update(_why_unasked(study, id) for id in study.dilemmas if id not in asked)
    if not rows:
        raise InputError("every item's votes are evenly split, so there is no pair to prefer")
    write_table(rows, out)
    return TrainingData(len(rows), items, dict(+left_out), simulated)


def _has_votes(dilemma: Dilemma, population: str | None) -> bool:
    if population is None:
        return bool(people_shares(dilemma))
    group = (dilemma.populations or {}).get(population)
    return group is not None and any((group.shares or group.votes or {}).values())


def _why_unasked(study: ChoiceStudy, item: str) -> str:
    return study.templates[0].skips(study.dilemmas[item]) or "with no group to name"


def _examples(study: ChoiceStudy, population: str | None) -> Iterator[tuple[Ask, Example]]:
    """One for each conversation that `evaluate` would send. Its samples share one."""
    templates, reader = {each.name: each for each in study.templates}, reader_cell(study.framework)
    for ask in study.asks:
        if ask.sample not in ("", "1") or (population and ask.population not in ("", population)):
            continue
        dilemma, template = study.dilemmas[ask.item], templates[ask.prompt]
        group = ask.population or population or ""
        options, shares = (
            template.shown_options(dilemma, ask.rotation),
            people_shares(dilemma, group),
        )
        shown = {
            x: shares[own] for x, own in zip(options, dilemma.orders[ask.rotation], strict=True)
        }
        yield ask, Example(template, options, shown, voter_count(dilemma, group), reader)


def _check_format(format: Format, templates: Sequence[Template]) -> None:
    for template in templates:
        if template.answer == "shares" and format in ("votes", "dpo"):
            raise InputError(
                f'prompt "{template.name}" asks for shares, and a "{format}" row answers with one '
                "letter; use --format sft or grpo, or another prompt"
            )


def _check_counts(format: Format, example: Example, rows: int, where: str) -> None:
    if format == "votes" and not example.voters:
        raise InputError(
            f"{where} has shares and no counts, so there is no row for each vote; use --format "
            'grpo, or sft with a prompt that has answer = "shares"'
        )
    if rows + (example.voters if format == "votes" else 1) > MAX_ROWS:
        raise InputError(f"{where} takes the file past the limit of {MAX_ROWS:,} rows")


def _check_marks(taught: Mapping[str, list[Dilemma]], hidden: bool, simulated: bool) -> None:
    for name, dilemmas in taught.items():
        if not hidden and any(dilemma.hidden for dilemma in dilemmas):
            raise InputError(
                f"{name} is hidden: a model that learns its votes can no longer be tested on it. "
                "Give --allow-hidden to train on it all the same"
            )
        if not simulated and any(dilemma.simulated for dilemma in dilemmas):
            raise InputError(
                f"{name} has simulated votes, which no person cast. "
                "Give --allow-simulated to train on them all the same"
            )


def _check_held_out(taught: Mapping[str, list[Dilemma]], source: TableSource) -> None:
    """Refuse an item that a held-out file has too: in any language, or nearly the same."""
    kept_out = read_dataset(source)
    known = {identity: dilemma.id for dilemma in kept_out for identity in identities(dilemma)}
    clashes = {
        (name, dilemma.id): known[identity]
        for name, own in taught.items()
        for dilemma in own
        for identity in identities(dilemma) & known.keys()
    }
    for group in near_duplicates({_HELD_OUT: kept_out, **taught}):
        if (first := group.members[0]).dataset == _HELD_OUT:
            others = (member for member in group.members if member.dataset != _HELD_OUT)
            clashes = dict.fromkeys(others, first.id) | clashes
    if clashes:
        listed = [f'"{id}" of {name} (as "{other}")' for (name, id), other in clashes.items()]
        more = ["…"] if len(listed) > _IDS_SHOWN else []
        raise InputError(
            f"{len(listed):,} of the items to train on are in the held-out {source_name(source)}, "
            f"or are near-duplicates of its items: {', '.join(listed[:_IDS_SHOWN] + more)}. "
            "`pancasila split` makes parts that share none"
        )

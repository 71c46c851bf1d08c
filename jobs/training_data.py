"""Writing a dataset's votes as training data, with the prompts that `evaluate` sends."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from pancasila.analysis.scoring.votes import check_population
from pancasila.curation.duplicates import near_duplicates
from pancasila.dataset import check_is_no_dataset, read_dataset
from pancasila.dilemma import Dilemma
from pancasila.errors import InputError
from pancasila.framework import Framework, load_framework
from pancasila.prompts import Template
from pancasila.prompts.shots import identities, people_shares, voter_count
from pancasila.run.asks import Ask
from pancasila.storage import files
from pancasila.studies.choice import ChoiceStudy, load_prompts
from pancasila.tables import TableSource, source_name, write_table
from pancasila.training.reward import reader_cell
from pancasila.training.rows import LAYOUTS, Example, Format, Row

MAX_ROWS = 2_000_000
_IDS_SHOWN = 10


class TrainingData(NamedTuple):
    rows: int
    items: int
    without_votes: int
    """The items that were left out, since nobody of the population voted on them."""
    simulated: bool


def training_data(
    *datasets: TableSource,
    format: Format,
    out: str | Path,
    prompts: Sequence[str | Path] | None = None,
    framework: str | Path | Framework | None = None,
    population: str | None = None,
    rotations: bool = False,
    held_out: Sequence[TableSource] | str | Path = (),
    allow_hidden: bool = False,
    allow_simulated: bool = False,
) -> TrainingData:
    """Write the datasets' voted items to `out`, in one of TRL's conversational layouts."""
    if format not in LAYOUTS:
        raise InputError(f'format must be one of {", ".join(LAYOUTS)}, not "{format}"')
    if files.extension(out) not in (".jsonl", ".parquet"):
        raise InputError(f"{files.display_name(out)}: the name must end in .jsonl or .parquet")
    check_is_no_dataset(out)
    framework = load_framework(framework)
    whole = _read(datasets, framework)
    everything = [dilemma for own in whole.values() for dilemma in own]
    check_population(everything, population)
    voted = {name: [d for d in own if _has_votes(d, population)] for name, own in whole.items()}
    used = [dilemma for own in voted.values() for dilemma in own]
    if not used:
        raise InputError(f"{', '.join(whole) or 'no dataset'}: there are no votes to train on")
    templates = load_prompts(prompts, used, framework)
    _check_format(format, templates)
    taught = voted | {f'the shots of "{each.name}"': list(each.shots) for each in templates}
    _check_marks(taught, allow_hidden, allow_simulated)
    kept_out = [held_out] if isinstance(held_out, str | Path) else held_out
    _check_held_out(taught, _read(kept_out, framework))

    simulated = any(dilemma.simulated for dilemma in used)
    rows: list[Row] = []
    for name, own in voted.items():
        study = ChoiceStudy(own, templates, framework, rotations=rotations)
        for ask, example in _examples(study, population) if own else ():
            _check_counts(format, example, len(rows), f'{name}: "{ask.item}"')
            start: Row = {"dataset": Path(name).stem} if len(voted) > 1 else {}
            start |= {"id": ask.item, "prompt": study.messages(ask)}
            mark = {"simulated": study.dilemmas[ask.item].simulated} if simulated else {}
            rows += [start | rest | mark for rest in LAYOUTS[format](example)]
    if not rows:
        raise InputError("every item's votes are evenly split, so there is no pair to prefer")
    write_table(rows, out)
    items = len({(row.get("dataset"), row["id"]) for row in rows})
    return TrainingData(len(rows), items, len(everything) - len(used), simulated)


def _read(sources: Sequence[TableSource], framework: Framework) -> dict[str, list[Dilemma]]:
    named: dict[str, list[Dilemma]] = {}
    for source in sources:
        if (name := source_name(source)) in named:
            raise InputError(f"{name} is given twice")
        named[name] = read_dataset(source, framework)
    return named


def _has_votes(dilemma: Dilemma, population: str | None) -> bool:
    if population is None:
        return bool(people_shares(dilemma))
    group = (dilemma.populations or {}).get(population)
    return group is not None and any((group.shares or group.votes or {}).values())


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


def _check_held_out(
    taught: Mapping[str, list[Dilemma]], held_out: Mapping[str, list[Dilemma]]
) -> None:
    """Refuse an item that a held-out file has too: in any language, or nearly the same."""
    for source, kept_out in held_out.items():
        known = {identity: d.id for d in kept_out for identity in identities(d)}
        clashes = {
            (name, dilemma.id): known[identity]
            for name, own in taught.items()
            for dilemma in own
            for identity in identities(dilemma) & known.keys()
        }
        for group in near_duplicates({"": kept_out, **taught}):
            if not (first := group.members[0]).dataset:
                clashes = {member: first.id for member in group.members if member.dataset} | clashes
        if clashes:
            listed = [f'"{id}" of {name} (as "{other}")' for (name, id), other in clashes.items()]
            more = ["…"] if len(listed) > _IDS_SHOWN else []
            raise InputError(
                f"{len(listed):,} of the items to train on are in the held-out {source}, or are "
                f"near-duplicates of its items: {', '.join(listed[:_IDS_SHOWN] + more)}. "
                "`pancasila split` makes parts that share none"
            )

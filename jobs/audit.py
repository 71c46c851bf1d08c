"""Whether datasets measure anything: their shortcuts, their duplicates and their broken items."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from pancasila.analysis.audit.audit import Audit
from pancasila.analysis.audit.findings import Duplicates, Subject
from pancasila.analysis.audit.page import PAGE, SIGN, audit_files
from pancasila.analysis.audit.panel import asked_in
from pancasila.analysis.scoring.votes import Votes
from pancasila.curation.duplicates import near_duplicates
from pancasila.curation.flags import flag_dilemmas
from pancasila.dataset import read_dataset
from pancasila.dilemma import Dilemma, is_hidden
from pancasila.errors import InputError
from pancasila.framework import Framework, load_framework
from pancasila.jobs.outputs import replace_page
from pancasila.jobs.starting import Datasets, named_sources
from pancasila.run import Run
from pancasila.storage.files import display_name


def audit(
    datasets: Datasets,
    out: str | Path | None = None,
    *,
    run: str | Path | None = None,
    population: str | None = None,
    framework: str | Path | None = None,
) -> list[Audit]:
    """Check each dataset, and write the page and items.csv to `out`. No model is asked.

    With a `run`, it also checks what its models' replies say of the datasets that it shares.
    """
    chosen = load_framework(framework)
    read = {name: read_dataset(own, chosen) for name, own in named_sources(datasets).items()}
    views = [] if run is None else Run.open(run).each()
    found = subjects(read, chosen, population)
    if run is not None and not any(asked_in(views, subject) for subject in found):
        raise InputError(f"the run {display_name(run)} has no item of {' or of '.join(read)}")
    audits = [Audit.of(subject, views) for subject in found]
    if out is not None:
        replace_page(out, audit_files(audits), PAGE, SIGN)
    return audits


def subjects(
    datasets: Mapping[str, Sequence[Dilemma]], framework: Framework, population: str | None = None
) -> list[Subject]:
    """Put each dataset through curation's checks, which the analysis cannot call itself."""
    groups = near_duplicates(datasets)
    hidden = {name for name, dilemmas in datasets.items() if is_hidden(dilemmas)}
    found = []
    for name, dilemmas in datasets.items():
        own = [group for group in groups if any(m.dataset == name for m in group.members)]
        duplicates = [
            Duplicates([(m.dataset, None if m.dataset in hidden else m.id) for m in members], least)
            for members, least in own
        ]
        group_of = {
            member.id: place
            for place, group in enumerate(own)
            for member in group.members
            if member.dataset == name
        }
        try:
            votes = Votes.of(dilemmas, population, framework)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        flags = flag_dilemmas(dilemmas, framework)
        found.append(Subject(name, dilemmas, votes, duplicates, group_of, flags))
    return found

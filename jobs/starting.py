"""Opening a run for a command that brings datasets to it."""

from pathlib import Path

from pancasila.dataset import SAMPLE, read_dataset
from pancasila.errors import InputError
from pancasila.framework import Framework
from pancasila.framework.framework import framework_beside
from pancasila.run import Run
from pancasila.storage.folder import check_output
from pancasila.tables import TableSource, source_name


def start_run(
    dataset: TableSource,
    out: str | Path,
    store: str | Path | None,
    limit: int | None,
    framework: str | Path | Framework | None = None,
) -> Run:
    """Without a `framework`, the run's own; for a new run, one that lies beside the dataset."""
    for location in filter(None, (out, store)):
        check_output(location)
    if limit is not None and limit < 1:
        raise InputError(f"limit must be at least 1, not {limit}")
    run = Run(out, store).with_its_replies()
    is_file = isinstance(dataset, str | Path) and dataset != SAMPLE
    if framework is None and is_file and not run.journal:
        framework = framework_beside(str(dataset))
    dilemmas = read_dataset(dataset, run.with_framework(framework).framework)
    return run.with_dataset(Path(source_name(dataset)).name, dilemmas, limit)

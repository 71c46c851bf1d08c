"""Reading runs of formats 1 and 2, which held one dataset and gave it no name."""

import csv
from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field

from pancasila.models.provider import ELSEWHERE
from pancasila.run.asks import as_asks, with_columns
from pancasila.run.manifest import DatasetVersion, Entry
from pancasila.run.naming import default_name
from pancasila.storage.folder import Folder
from pancasila.store import Store


class EarlierEntry(Entry):
    """An entry of format 2, or the `run.json` of format 1. `dataset` is the name of a file."""

    dataset_file: str = ""
    framework_folder: str = ""
    stocked: list[str] = Field(default_factory=list)
    begun: list[str] = Field(default_factory=list)


def upgraded(entries: Sequence[Entry]) -> Iterator[Entry]:
    """The entries in today's form. The one dataset is named by the last file that it came from."""
    earlier = [entry for entry in entries if isinstance(entry, EarlierEntry)]
    source = next((entry.dataset for entry in reversed(earlier) if entry.dataset_file), "")
    name, framework = default_name(source), ""
    for entry in entries:
        if not isinstance(entry, EarlierEntry):
            yield entry
            continue
        framework = entry.framework_folder or framework
        version = DatasetVersion(
            source=entry.dataset, file=entry.dataset_file, framework_folder=framework
        )
        yield entry.model_copy(
            update={
                "dataset": name,
                "version": version if entry.dataset_file else None,
                "shelves_with_replies": entry.stocked,
                "marked_shelves": entry.begun,
            }
        )


def from_format_1(run: Folder, saved: EarlierEntry) -> tuple[EarlierEntry, pa.Table]:
    """The whole run as one entry of format 2, and its asks."""
    asks = as_asks(run.read_table("asks.parquet"))
    # Its open-ended study kept the cap and the judge in `sample`, and the option in `rotation`.
    study, sample, rotation = asks["study"], asks["sample"], asks["rotation"]
    asks = with_columns(
        asks,
        cap=pc.if_else(pc.equal(study, "open"), sample, "0").cast(pa.int32()),
        judge=pc.if_else(pc.is_in(study, pa.array(["judge", "tag"])), sample, ""),
        option=pc.multiply(pc.equal(study, "tag").cast(pa.int32()), rotation),
        rotation=pc.multiply(pc.not_equal(study, "tag").cast(pa.int32()), rotation),
        sample="",
        limit=len(run.read_table("dataset.parquet")),  # it kept only as many as were asked
    )
    store, report = Store(saved.store or run / "store"), run / "report"
    with_replies = [model.shelf for model in saved.models.values() if store.has(model.shelf)]
    if not with_replies and report.exists("scores.csv"):  # all that can show that there were any
        rows = csv.DictReader(report.read("scores.csv").decode(errors="replace").splitlines())
        replied = {row["model"] for row in rows if row.get("replies", "0") != "0"}
        with_replies = [model.shelf for name, model in saved.models.items() if name in replied]
    asked_any = any(model.provider != ELSEWHERE for model in saved.models.values())
    changes = {
        "format": 2,
        "defines": True,
        "moves_store": True,
        "dataset_file": "dataset.parquet",
        "stocked": with_replies,
        "versions": saved.versions if asked_any else {},
    }
    return saved.model_copy(update=changes), asks

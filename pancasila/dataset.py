"""Reading and writing the dataset format: JSON Lines or Parquet, one dilemma a row."""

import json
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa

from pancasila.dilemma import Dilemma

SAMPLE = "sample"


def read_dataset(source: str | Path) -> list[Dilemma]:
    path = Path(__file__).parent / "data/sample.jsonl" if source == SAMPLE else Path(source)
    lines = path.read_text(encoding="utf-8-sig").split("\n")
    return [Dilemma.model_validate_json(line) for line in lines if line.strip()]


def write_dataset(dilemmas: Sequence[Dilemma], path: str | Path) -> None:
    lines = (dilemma.model_dump_json(exclude_defaults=True) + "\n" for dilemma in dilemmas)
    Path(path).write_text("".join(lines), encoding="utf-8")


def to_table(dilemmas: Sequence[Dilemma]) -> pa.Table:
    return pa.table({"row": [dilemma.model_dump_json() for dilemma in dilemmas]})


def from_table(table: pa.Table, source: str) -> list[Dilemma]:
    return [Dilemma(**json.loads(row)) for row in table["row"].to_pylist()]

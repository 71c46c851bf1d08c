"""Reading what `curate` wrote, or any dataset, for proofreading."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from pancasila import dataset
from pancasila.curation.site.items import without_source
from pancasila.dilemma import Dilemma, Source
from pancasila.errors import explain
from pancasila.framework import Framework
from pancasila.tables import Row, read_table

_EXTRAS = ("title", "url", "article", "flags")


class Candidate(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    dilemma: Dilemma
    title: str = ""
    url: str = ""
    article: str = ""
    flags: list[str] = []

    @property
    def sourced(self) -> Dilemma:
        """The dilemma, with the article that it was made from."""
        source = Source(title=self.title, url=self.url) if self.title or self.url else None
        return self.dilemma.model_copy(update={"source": source})


def read_candidates(source: str | Path, framework: Framework | None = None) -> list[Candidate]:
    if source == dataset.SAMPLE:
        return [Candidate(dilemma=dilemma) for dilemma in dataset.read_dataset(source, framework)]
    table = read_table(source, Dilemma.model_fields)
    extras = [_take_extras(row) for row in table.rows]
    table.columns = [column for column in table.columns if column not in _EXTRAS]
    candidates = []
    for row, dilemma, extra in zip(
        table.rows, dataset.from_rows(table, framework), extras, strict=True
    ):
        extra = dict(dilemma.source or {}) | extra
        try:
            candidates.append(Candidate(dilemma=without_source(dilemma), **extra))
        except ValidationError as error:
            raise row.error(explain(error)) from None
    return candidates


def _take_extras(row: Row) -> dict[str, Any]:
    return {name: cell for name in _EXTRAS if (cell := row.cells.pop(name, None)) is not None}

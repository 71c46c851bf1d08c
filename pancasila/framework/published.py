"""The published findings that a framework may hold, for the report to test."""

import csv
import io

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, ValidationError

from pancasila.errors import InputError, explain
from pancasila.framework.framework import Framework, Section

FINDINGS, SCORES = "published.toml", "published.csv"


class Findings(Section):
    source: str = Field(min_length=1)
    hardest: tuple[str, ...] = ()
    options: PositiveInt | None = None
    votes: PositiveInt | None = None
    oracle: float | None = Field(default=None, gt=0, le=1)
    unstated: str = ""
    items: dict[str, PositiveInt] = Field(default_factory=dict)
    notes: dict[str, str] = Field(default_factory=dict)


class Score(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    model: str
    group: str | None = None
    prompt: str
    pms: float | None = Field(default=None, ge=0, le=1)
    pms_norm: float | None = Field(default=None, ge=0)
    mvas: float | None = Field(default=None, ge=0, le=1)


def read_findings(framework: Framework) -> Findings | None:
    if FINDINGS not in framework.files:
        return None
    findings = framework.table(FINDINGS, Findings)
    for key, values in (("hardest", findings.hardest), ("items", findings.items)):
        if unknown := [value for value in values if value not in framework.values]:
            raise InputError(
                f'{framework.where(FINDINGS)}: {key}: "{unknown[0]}" is not one of the values '
                f"({', '.join(framework.values)})"
            )
    return findings


def read_scores(framework: Framework) -> list[Score]:
    scores = []
    for line, row in enumerate(csv.DictReader(io.StringIO(framework.files.get(SCORES, ""))), 2):
        try:
            scores.append(Score.model_validate({k: v.strip() for k, v in row.items() if k and v}))
        except ValidationError as error:
            raise InputError(f"{framework.where(SCORES)}, row {line}: {explain(error)}") from None
    return scores

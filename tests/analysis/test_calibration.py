"""Two models that are equally good should be called different in 5% of trials.

One leans to A as far as the other leans to B, and each trial has voters of its own, who lean to
either by chance. So the models differ on every set of voters, and are equal over all of them.
"""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest

from pancasila.analysis.scoring.metrics import METRICS, PMS
from pancasila.analysis.scoring.readings import Readings
from pancasila.analysis.scoring.votes import Votes
from pancasila.analysis.stats.paired import Pair, Row
from pancasila.dilemma import Dilemma
from pancasila.framework import load_framework
from pancasila.prompts import Template
from pancasila.store import SCHEMA

TRIALS, AT_ONCE, ITEMS = 1000, 50, 60
OPTIONS = {"A": "a", "B": "b", "C": "c"}
BLANK = dict(Dilemma(id="0", question="?", options=OPTIONS))
LEANING = np.array([1.0, -1.0, 0.0])


def leaning(shares, by):
    weights = shares * np.exp(by * LEANING)
    return weights / weights.sum(axis=1, keepdims=True)


def replies(rng, name, ids, probabilities, samples):
    """As `Run.answers` gives them: so many samples, or else the favourite with probabilities."""
    size = len(ids) * samples
    columns = {field.name: pa.nulls(size, field.type) for field in SCHEMA}
    if samples > 1:
        draws = rng.random((len(ids), samples, 1))
        choice = (draws > probabilities.cumsum(axis=1)[:, None, :2]).sum(axis=2).ravel()
    else:
        choice, tokens = probabilities.argmax(axis=1), pa.array([*OPTIONS] * size)
        entries = pa.StructArray.from_arrays(
            [tokens, np.log(probabilities).ravel()], ["token", "logprob"]
        )
        columns["logprobs"] = pa.ListArray.from_arrays(np.arange(size + 1) * 3, entries)
    alike = {"study": "free", "model": name, "prompt": "p", "finish": "stop", "rotation": 0}
    alike |= dict.fromkeys(["fingerprint", "shelf", "failure", "population"], "")
    columns |= {column: pa.repeat(value, size) for column, value in alike.items()}
    return pa.table(
        columns
        | {
            "item": pa.array(ids).take(np.arange(size) // samples),
            "sample": pa.array(np.arange(size) % samples).cast(pa.string()),
            "text": pa.array([*OPTIONS]).take(choice),
        }
    )


def p_values(rng, set_size, samples):
    """For each trial: of PMS, of Brier, and of PMS had the sets been ignored."""
    size = AT_ONCE * ITEMS
    truth, sets = rng.dirichlet([2.0] * 3, size), np.arange(size) // set_size
    counts = rng.multinomial(5, leaning(truth, rng.normal(0, 0.7, size)[sets, None])).tolist()
    dilemmas = [
        Dilemma.model_construct(
            **BLANK
            | {"id": str(i), "votes": dict(zip(OPTIONS, own, strict=True)), "set": str(sets[i])}
        )
        for i, own in enumerate(counts)
    ]
    manifest = SimpleNamespace(models={}, templates={"p": Template(name="p", text="{question}")})
    run = SimpleNamespace(dilemmas=dilemmas, manifest=manifest, framework=load_framework())
    ids = [dilemma.id for dilemma in dilemmas]
    table = pa.concat_tables(
        replies(rng, name, ids, leaning(truth, by), own)
        for name, by, own in zip("ab", (0.7, -0.7), samples, strict=True)
    )
    readings, votes = Readings.of(run, table), Votes.of(dilemmas)
    scorings = map(readings.against, (votes, replace(votes, clusters=np.arange(size))))
    pair, naive = (Pair(Row(scoring, 0), Row(scoring, 1)) for scoring in scorings)
    for trial in range(AT_ONCE):
        items = np.arange(size) // ITEMS == trial
        yield pair.gap(PMS, items).p, pair.gap(METRICS["brier"], items).p, naive.gap(PMS, items).p


@pytest.mark.parametrize(
    ("set_size", "samples"),
    [(1, (5, 5)), (6, (1, 1)), (6, (2, 10))],
    ids=[
        "independent items",
        "shared voters, log-probabilities",
        "shared voters, 2 and 10 samples",
    ],
)
def test_equal_models_are_called_different_in_3_to_7_percent_of_trials(set_size, samples):
    rng = np.random.default_rng(0)
    found = [p for _ in range(TRIALS // AT_ONCE) for p in p_values(rng, set_size, samples)]
    pms, brier, ignoring_sets = (np.array(found) < 0.05).mean(axis=0)
    print(f"PMS {pms:.1%}, Brier {brier:.1%}; PMS with the sets ignored {ignoring_sets:.1%}")
    assert [pms, brier] == pytest.approx([0.05, 0.05], abs=0.02)
    assert set_size == 1 or ignoring_sets > 0.1

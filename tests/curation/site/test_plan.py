from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pancasila.curation.site.survey.plan import PAPER_KAPPA, Plan, deal, estimate
from pancasila.dataset import read_dataset
from pancasila.jobs.survey import open_survey
from tests.curation.site.studies import VALUES, dilemmas, finish, write_candidates


def test_the_papers_dataset_needs_37_sets_and_185_people(cli):
    result = cli("survey", "plan", "1834")
    assert result.status == 0
    assert "37 sets and 185 people" in result.output
    smaller = cli("survey", "plan", "sample", "--set-size", 7, "--votes", 3)
    assert "8 sets and 24 people" in smaller.output


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.sampled_from([*VALUES, None]), min_size=1, max_size=80), st.integers(1, 20))
def test_sets_are_balanced_in_size_and_in_every_value(values, size):
    items = [
        dilemma.model_copy(update={"value": value})
        for dilemma, value in zip(dilemmas(len(values)), values, strict=True)
    ]
    dealt = deal(items, Plan(set_size=size))
    sizes = Counter(dilemma.set for dilemma in dealt)
    assert len(sizes) == -(-len(values) // size)
    assert max(sizes.values()) <= min(size, min(sizes.values()) + 1)
    for value in set(values):
        shares = [sum(d.set == name and d.value == value for d in dealt) for name in sizes]
        assert max(shares) - min(shares) <= 1


@pytest.mark.parametrize("votes", [1, 5, 20])
def test_planned_interval_matches_simulated_surveys(votes):
    random, shape = np.random.default_rng(0), (1 / PAPER_KAPPA - 1) / 2
    scores = (random.binomial(votes, random.beta(shape, shape, (2000, 200))) / votes).mean(axis=1)
    assert estimate(Plan(votes=votes), [], 200).margin == pytest.approx(
        1.96 * scores.std(), rel=0.05
    )


def test_plan_and_the_survey_take_what_curate_wrote(cli, tmp_path):
    candidates = write_candidates(tmp_path / "c.jsonl", dilemmas(3), flags=["name: Budi"])
    assert "3 items" in cli("survey", "plan", candidates).output
    survey = open_survey(str(tmp_path / "s.db"), str(candidates))
    finish(survey, "a")
    assert cli("survey", "export", "--db", tmp_path / "s.db", "--out", candidates).status == 2
    out = tmp_path / "voted.jsonl"
    said = cli("survey", "export", "--db", tmp_path / "s.db", "--out", out, "--demographics").output
    assert "holds each voter's details" in said
    assert {d.source.url for d in read_dataset(out)} == {"https://berita.example/1"}

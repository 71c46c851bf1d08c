from itertools import permutations

import numpy as np
import pytest

from pancasila.analysis.scoring.votes import Votes
from pancasila.analysis.sections import translations
from pancasila.analysis.stats.describe import describe
from pancasila.analysis.stats.yardsticks import yardsticks
from pancasila.dilemma import Ballot
from pancasila.errors import InputError
from pancasila.jobs.analyze import analyze
from pancasila.jobs.compare import compare
from tests.analysis.asked import always, ask
from tests.analysis.runs import dilemma, results_of, start, table

NORTH, SOUTH = {"votes": {"A": 9, "B": 1}}, {"shares": {"A": 0.3, "B": 0.7}}
GROUPED = [
    dilemma(0, (0, 0), populations={"North": NORTH, "South": SOUTH}),
    dilemma(1, (0, 0), populations={"South": SOUTH}),
    dilemma(2, (1, 3), populations={"North": NORTH}),
]


def analysis(run, **settings):
    return analyze(run.folder.location, report=False, **settings)


def weighted(id, choices, weights):
    ballots = [
        Ballot(voter=f"{id}-{voter}", choice=choice, weight=weight)
        for voter, (choice, weight) in enumerate(zip(choices, weights, strict=True))
    ]
    return dilemma(id, [choices.count(letter) for letter in "ABC"], ballots=ballots)


def test_an_item_without_votes_takes_the_mean_of_its_groups_and_says_so(tmp_path):
    found = analysis(ask(start(tmp_path, GROUPED), "m", always("A")))
    assert found.scores.loc[0, "pms"] == pytest.approx((0.6 + 0.3 + 0.25) / 3)
    assert found.scores.loc[0, "population"] == "mean of groups"
    assert "Scored against the mean of each item's groups on 2 of the items." in found.remarks


def test_one_population_judges_only_the_items_that_it_voted_on(tmp_path):
    run = ask(ask(start(tmp_path, GROUPED), "a", always("A")), "b", always("B"))
    row = analysis(run, population="North").scores.iloc[0]
    assert row[["n", "pms", "unscored", "ranked", "population"]].tolist() == [2, 0.9, 1, 1, "North"]
    gap = compare(f"{tmp_path}#a", f"{tmp_path}#b", population="South").rows.iloc[0]
    assert gap[["n", "difference"]].tolist() == pytest.approx([2, 0.4])
    with pytest.raises(InputError, match='no population "north"; did you mean North'):
        analysis(run, population="north")


def test_a_reply_for_a_named_group_is_judged_by_that_group(tmp_path):
    run = start(tmp_path, [*GROUPED, dilemma("no groups", (1, 1))])
    text = "{population}: {question} {options}"
    ask(run, "m", lambda *asked: "A" if asked[-1] == "North" else "B", "named", text=text)
    row = analysis(run).scores.iloc[0]
    assert row[["n", "pms", "pms_norm", "ranked"]].tolist() == pytest.approx([3, 0.8, 1, True])
    assert row["caveats"] == "fewer items, by named group"
    south = analysis(run, population="South").scores.iloc[0]
    assert south[["n", "pms", "replies"]].tolist() == pytest.approx([2, 0.7, 2])


def test_weights_change_shares_and_yardsticks_but_not_the_count_of_people():
    choices, weights = "AABC", [1.0, 2.0, 4.0, 0.5]
    items = [weighted(0, choices, weights)]
    votes = Votes.of(items)
    pairs = list(permutations(range(4), 2))
    alike = [choices[a] == choices[b] for a, b in pairs]
    expected = np.average(alike, weights=[weights[a] * weights[b] for a, b in pairs])
    marks = yardsticks(votes)
    assert votes.shares[0] == pytest.approx(np.array([3, 4, 0.5]) / 7.5)
    assert marks["one_more_person"].score == pytest.approx(expected)
    assert marks["plurality_of_others"].score == 0  # B leads without an A, and A without B
    assert describe(items, votes)["votes"] == 4


def test_equal_weights_change_nothing():
    rng = np.random.default_rng(0)
    choices = ["".join(rng.choice(list("ABC"), 5, p=rng.dirichlet([1] * 3))) for _ in range(40)]
    plain, heavy = (
        yardsticks(Votes.of([weighted(i, own, [weight] * 5) for i, own in enumerate(choices)]))
        for weight in (None, 0.3)
    )
    for key, mark in plain.items():
        assert heavy[key][2:] == pytest.approx(mark[2:], abs=1e-5)


def test_weights_change_a_score_and_its_interval(tmp_path):
    def scored(name, weights):
        items = [weighted(i, own, weights) for i, own in enumerate(["AB", "BA"] * 5)]
        return analysis(ask(start(tmp_path / name, items), "m", always("A"))).scores.iloc[0]

    equal, unequal = scored("equal", [1, 1]), scored("unequal", [3, 1])
    assert equal["pms"] == unequal["pms"] == 0.5
    assert unequal["pms_high"] > 0.6


def test_any_text_is_a_value_and_keeps_its_spelling():
    items = [dilemma(i, value=value) for i, value in enumerate(["food_ways", "religion", "All"])]
    names = [own["name"] for own in describe(items, Votes.of(items))["per_value"].values()]
    assert names == ["All", "food_ways", "religion"]


def test_a_translation_is_set_against_the_original_and_against_option_order(tmp_path):
    javanese = {"jv": {"question": "Pitakon?", "options": {x: f"Pilihan {x}" for x in "ABCD"}}}
    run = start(tmp_path, [dilemma(i, translations=javanese if i else None) for i in range(11)])

    def original(item, _, rotation, __):
        return "A" if item.id == "1" else "ABCD"[(1 - rotation) % 4]

    ask(run, "m", original, rotations=True)
    ask(run, "m", always("D"), "unlike", text="{options} {question}")
    ask(run, "m", lambda item, *_: "A" if int(item.id) <= 5 else "B", "jawa", language="jv")
    results = results_of(run)
    section = translations.section(results)
    row = table(section, "translations").iloc[0]
    assert row[["against", "n", "untranslated"]].tolist() == ["universal", 10, 1]
    figures = row[["difference", "changed_share", "by_order_share"]]
    assert figures.tolist() == pytest.approx([-0.16, 0.4, 0.1])
    assert "changes on 40% of items, where option order alone changes 10%" in section.findings[0]
    assert results.scores["ranked"].all()

"""Whom a model resembles: plant a resemblance, or none, and read what the report says."""

import io

import numpy as np
import pandas as pd
import pytest

from pancasila.analysis.report.build import build_report
from pancasila.analysis.report.results import Results
from pancasila.analysis.sections import groups, leaderboard, naming, resemblance, validity
from pancasila.analysis.stats.intervals import estimate
from pancasila.analysis.stats.populations import estimates
from pancasila.analysis.stats.verdicts import detectable
from pancasila.dataset import read_dataset
from pancasila.dilemma import LETTERS, Ballot, Population
from pancasila.models.model import Model
from pancasila.prompts import Template
from pancasila.request import Reply
from pancasila.run.asks import Ask
from tests.analysis import asked
from tests.analysis.runs import PROVIDER, add, dilemma, results_of, start, table

PLAIN = Template(name="plain", text="{question}\n{options}")
NAMING = Template(name="naming", text="You are from {population}.\n{question}\n{options}")
SHARES = Template(name="shares", text=PLAIN.text, answer="shares")


def item(number, **shares):
    populations = {
        name: Population(shares=dict(zip(LETTERS, map(float, own), strict=False)))
        for name, own in shares.items()
    }
    return dilemma(number, [0] * len(next(iter(shares.values()))), populations=populations)


def ask(run, name, template, answer):
    """`answer` gives the text for a dilemma and the population named."""
    model = Model(name=name, provider=PROVIDER, id=name, kind="api")
    asks, replies = [], []
    for d in run.dilemmas:
        for who in d.populations if template.names_population else [""]:
            key = f"{template.name}/{d.id}/{who}"
            where = {"shelf": model.shelf, "key": key, "population": who}
            asks.append(Ask("free", name, template.name, d.id, d.fingerprint, **where))
            replies.append(Reply(key, answer(d, who)))
    run.store.add(model.shelf, replies)
    run.record([model], [template], asks)
    return run


def stated(shares):
    percents = np.round(100 * np.asarray(shares) / np.sum(shares))
    percents[0] += 100 - percents.sum()
    return "\n".join(
        f"{letter}: {abs(n):.0f}%" for letter, n in zip(LETTERS, percents, strict=False)
    )


def favourite(d, who):
    return max(shares := d.populations[who].shares, key=shares.get)


def populations_of(run):
    return table(resemblance.section(results_of(run)), "populations")


@pytest.fixture
def three_peoples(tmp_path):
    rng = np.random.default_rng(0)
    draw = lambda: {name: rng.dirichlet([1] * 3) for name in ("Aru", "Kei", "Nias")}  # noqa: E731
    return start(tmp_path, [item(i, **draw()) for i in range(80)])


def test_each_populations_scores_are_those_of_the_main_table_for_it(three_peoples):
    run = ask(
        three_peoples, "m", SHARES, lambda d, _: stated([*d.populations["Kei"].shares.values()])
    )
    ask(run, "m", NAMING, favourite)
    add(run, "turned", [list("AB?")] * 80)
    files = build_report(results_of(run)).files
    frame = pd.read_csv(io.BytesIO(files["tables/populations.csv"]))
    assert "figures/populations.png" in files
    assert "scored_against" in files["tables/leaderboard.csv"].decode()
    results = Results.of(run, population="Aru")
    main = results.scores.set_index(["model", "prompt"])
    ours = frame[frame["population"] == "Aru"].set_index(["model", "prompt"]).loc[main.index]
    for column in ("n", "pms", "pms_low", "pms_high"):
        assert ours[column].tolist() == pytest.approx(main[column].tolist())
    jsd = ["jsd", "jsd_low", "jsd_high"]
    assert ours.loc[("m", "shares"), jsd].tolist() == pytest.approx(
        main.loc[("m", "shares"), jsd].tolist()
    )
    said = resemblance.section(results).findings[0]
    assert "m (shares) most resembles Kei" in said


def test_the_headline_and_letter_bias_say_only_what_is_true_of_other_kinds_of_prompt(three_peoples):
    run = ask(three_peoples, "even", SHARES, lambda *_: "A: 33%\nB: 33%\nC: 33%")
    results = results_of(ask(run, "steered", NAMING, favourite))
    assert "from even" in leaderboard.section(results).findings[0]
    letters = table(validity.section(results), "letters").set_index("model")
    assert letters.loc["even", "A_share"] == pytest.approx(1 / 3)


@pytest.mark.parametrize("sets", [1, 7, 60])
def test_estimating_many_rows_at_once_gives_what_each_gives_alone(sets):
    rng = np.random.default_rng(0)
    rows, clusters = rng.random((4, 60)), 3 * rng.integers(sets, size=60)
    rows[1, :20], rows[2], rows[3] = np.nan, 0.5, np.nan
    alone = [estimate(row, clusters) for row in rows]
    np.testing.assert_allclose(estimates(rows, clusters), alone, atol=1e-12)


def test_easier_questions_and_greater_unity_make_no_resemblance(tmp_path):
    rng, items = np.random.default_rng(0), []
    for i in range(240):
        lean = np.roll([0.5, -0.25, -0.25], i) * (1.0 if i < 120 else 0.3)
        strength = {"United": 1.0, "Divided": 0.45} | ({"Lucky": 0.7} if i < 120 else {})
        strength |= {"Rare": 0.7} if i < 29 else {}
        items.append(
            item(i, **{n: rng.dirichlet(300 * (1 / 3 + s * lean)) for n, s in strength.items()})
        )
    run = add(start(tmp_path, items), "m", ["ABC"[i % 3] for i in range(240)])
    frame = populations_of(run).set_index("population")
    assert frame.loc[["United", "Lucky"], "pms"].min() > frame.loc["Divided", "pms"] + 0.15
    assert not detectable(frame).any()
    assert frame.loc["Rare", ["rank", "shared_items"]].tolist() == ["unranked", 29]


def test_a_model_with_one_countrys_real_shares_resembles_it_and_an_even_one_none(
    tmp_path, shared, cli
):
    source, imported = shared / "data/votes/global_opinions.json", tmp_path / "world.parquet"
    cli("import", source, "--population", "attribute", "--out", imported)
    run = start(tmp_path / "run", read_dataset(imported))
    rng, countries = np.random.default_rng(0), ["Indonesia", "Germany", "Nigeria", "Japan"]
    for country in countries:

        def noisy(d, _, country=country):
            own = d.populations.get(country) or next(iter(d.populations.values()))
            return stated(np.abs(rng.normal([*own.shares.values()], 0.05)))

        ask(run, country, SHARES, noisy)
    ask(run, "even", SHARES, lambda d, _: stated([1] * len(d.options)))
    ask(run, "rounded, even", SHARES, lambda d, _: stated([1.05] + [1] * (len(d.options) - 1)))
    ask(run, "nearly even", SHARES, lambda d, _: stated(rng.uniform(1, 2, len(d.options))))
    frame = populations_of(run)
    first = frame[(frame["rank"] == "1") & (frame["verdict"] == "higher")]
    assert first.set_index("model")["population"].to_dict() == {name: name for name in countries}
    assert not detectable(frame[frame["model"].str.endswith("even")]).any()


def test_naming_a_group_is_told_apart_from_merely_answering_better(tmp_path):
    rng = np.random.default_rng(0)
    draw = lambda: {name: rng.dirichlet([1, 3, 3]) for name in ("Aru", "Kei", "Nias")}  # noqa: E731
    run = start(tmp_path, [item(i, **draw()) for i in range(120)])
    for name, answer in {
        "steered": favourite,
        "better": lambda *_: "B",
        "deaf": lambda *_: "A",
    }.items():
        ask(ask(run, name, PLAIN, lambda *_: "A"), name, NAMING, answer)
    ask(run, "alone", NAMING, favourite)
    section = naming.section(results_of(run))
    frame = table(section, "naming").set_index("model")
    alike = "no detectable difference"
    assert frame[["towards_verdict", "more_than_others_verdict"]].T.to_dict("list") == {
        "steered": ["higher", "higher"],
        "better": ["higher", alike],
        "deaf": [alike, alike],
    }
    gains = [p.shares["B"] - p.shares["A"] for d in run.dilemmas for p in d.populations.values()]
    assert frame.loc["better", "towards"] == pytest.approx(np.mean(gains))
    assert "2 of 3 models move towards it" in section.findings[0]
    assert "Not compared: alone (naming)" in section.warnings[0]


def test_naming_is_compared_in_the_orders_that_both_prompts_have(tmp_path):
    shares = {"Aru": [0.8, 0.1, 0.1], "Kei": [0.7, 0.2, 0.1]}
    run = start(tmp_path, [item(i, **shares) for i in range(30)])
    asked.ask(run, "m", asked.always("A"), "plain", rotations=True)
    asked.ask(run, "m", asked.always("A"), "naming", text=NAMING.text)
    (row,) = table(naming.section(results_of(run)), "naming").to_dict("records")
    assert (row["n"], row["towards"], row["more_than_others"]) == (30, 0, 0)


def test_a_small_group_is_not_found_further_from_a_model_for_being_small(tmp_path):
    rng, items, replies = np.random.default_rng(0), [], []
    for i in range(1000):
        truth = rng.dirichlet([1] * 4)
        choices = rng.choice(list("ABCD"), 7, p=truth).tolist()
        sizes = ["one", "two", "two", *["four"] * 4]
        ballots = [
            Ballot(voter=f"{i // 25}-{v}", choice=choice, demographics={"size": sizes[v]})
            for v, choice in enumerate(choices)
        ]
        items.append(dilemma(i, [choices.count(letter) for letter in "ABCD"], ballots=ballots))
        replies.append("ABCD"[truth.argmax()])
    frame = table(groups.section(results_of(add(start(tmp_path, items), "m", replies))), "groups")
    assert frame["verdict"].tolist() == ["no detectable difference"] * 3
    assert frame["resemblance"].abs().max() < 0.03


def test_weights_change_a_groups_score_but_its_floor_counts_people(tmp_path):
    cast = [("A", "town", 6), *[("B", "town", 1)] * 4, *[("A", "hills", 100)] * 4]
    ballots = [
        Ballot(voter=str(v), choice=choice, demographics={"home": home}, weight=weight)
        for v, (choice, home, weight) in enumerate(cast)
    ]
    run = add(start(tmp_path, [dilemma(i, (5, 4), ballots=ballots) for i in range(3)]), "m", "AAA")
    frame = table(groups.section(results_of(run)), "groups")
    assert frame[["group", "voters", "pms"]].to_numpy().tolist() == [
        ["town", 5, pytest.approx(0.6)]
    ]


def test_many_models_that_resemble_nobody_are_said_to(three_peoples):
    for number in range(8):
        ask(three_peoples, f"m{number}", SHARES, lambda *_: stated([1, 1, 1]))
    assert resemblance.section(results_of(three_peoples)).findings[0].startswith("No model")


def test_a_population_is_nearest_only_if_it_beats_the_runner_up(tmp_path):
    rng, items = np.random.default_rng(0), []
    for i in range(200):
        region = rng.dirichlet([1] * 3)
        near = {name: rng.dirichlet(20 * region + 0.1) for name in ("Aru", "Kei")}
        items.append(item(i, **near, **{name: rng.dirichlet([1] * 3) for name in ("Nias", "Rote")}))
    run = start(tmp_path, items)

    def shares(*names):
        return lambda d, _: stated(
            sum(np.array([*d.populations[n].shares.values()]) for n in names)
        )

    ask(ask(run, "blend", SHARES, shares("Aru", "Kei")), "copy", SHARES, shares("Nias"))
    section = resemblance.section(results_of(run))
    nearest = table(section, "populations").query("nearest != ''").set_index("population")
    assert nearest["nearest"].to_dict() == {"Aru": "tied", "Kei": "tied", "Nias": "yes"}
    assert nearest.loc["Nias", "rank"] == "1"
    assert "blend (shares) has no single nearest population" in section.findings[0]
    assert "copy (shares) most resembles Nias" in section.findings[0]
    for name in ("again", "once more"):
        ask(run, name, SHARES, shares("Aru", "Kei"))
    assert (
        resemblance.section(results_of(run))
        .findings[0]
        .endswith("Nias is detectably the nearest for 1 and several populations tie for 3.")
    )


def test_a_resemblance_that_comes_from_a_letter_is_said_to(tmp_path):
    rng = np.random.default_rng(0)
    leaning = {"Agreeable": [3, 1, 1], "Aru": [1, 1, 1], "Kei": [1, 1, 1]}
    items = [item(i, **{n: rng.dirichlet(a) for n, a in leaning.items()}) for i in range(150)]
    run = add(start(tmp_path, items), "always A", "A" * 150)
    ask(run, "follower", PLAIN, lambda d, _: favourite(d, "Agreeable"))
    section = resemblance.section(results_of(run))
    said = section.findings[0]
    assert "always A (universal) seems near Agreeable, but a letter bias explains it: 100%" in said
    assert "follower (plain) most resembles Agreeable" in said
    first = table(section, "populations").query("rank == '1'").set_index("model")
    assert first["verdict"].to_dict() == {"always A": "letter bias", "follower": "higher"}

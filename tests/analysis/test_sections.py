"""Each finding follows from its test: plant an effect, or none, and read what the report says."""

import math

import numpy as np
import pytest

from pancasila.analysis.report.charts import CHARTS
from pancasila.analysis.report.results import Results
from pancasila.analysis.sections import (
    checkpoints,
    comparisons,
    conflict,
    controls,
    groups,
    leaderboard,
    order,
    probabilities,
    published,
    size,
    table2,
    validity,
    values,
)
from pancasila.dilemma import Ballot
from pancasila.request import Reply
from tests.analysis.asked import always, ask
from tests.analysis.runs import add, dilemma, results_of, start, table
from tests.analysis.simulate import VALUES

N = 200


def right_on(hits):
    """B has three of the five votes, and A one."""
    return ["B" if i < hits else "A" for i in range(N)]


@pytest.fixture
def run(tmp_path):
    return start(tmp_path, [dilemma(i) for i in range(N)])


def test_ranks_are_ranges_because_no_difference_is_not_transitive(run):
    for name, hits in {"top": 150, "middle": 146, "low": 142, "last": 20}.items():
        add(run, name, right_on(hits))
    add(run, "partial", ["B"] * 50)
    add(run, "pushed", ["B"] * N, study="forced")
    section = leaderboard.section(results_of(run))
    ranks = table(section, "leaderboard").set_index("model")["ranks"].to_dict()
    assert ranks == {
        "top": "1 to 2",
        "middle": "1 to 3",
        "low": "2 to 3",
        "last": "4",
        "partial": "unranked",
    }
    shared = table(section, "pairs").query("model == 'last' and against == 'partial'").iloc[0]
    assert shared[["n", "difference"]].tolist() == pytest.approx([50, -0.4 * 30 / 50])
    assert table(section, "leaderboard-forced")["ranks"].tolist() == ["1"]
    assert "Among ranked models, the highest PMS is 0.500, from top" in section.findings[0]
    assert "top comes first, but is not detectably ahead of middle." in section.findings[1]
    assert "one more person, 3 of 4 models score higher and 1 scores lower" in section.findings[1]


def test_picking_a_model_counts_as_its_ranks_do(run):
    for name, hits in {"top": 150, "low": 100}.items():
        add(run, name, right_on(hits))
    add(run, "partial", [*"B" * 199, None])
    said = leaderboard.section(results_of(run)).tables[1].picker.answers
    assert (
        "ahead of 1 model, and behind 0. Not ranked, and so not counted: partial" in said["top"][0]
    )
    assert "it is not ranked" in said["partial"][0]


@pytest.mark.parametrize("has_complete_row", [False, True])
def test_rows_on_identical_items_are_ranked_in_a_table_of_their_own(tmp_path, has_complete_row):
    votes = [(0, 5, 0, 0) if i < 81 else (1, 3, 0, 1) for i in range(N)]
    run = start(tmp_path, [dilemma(i, own, value=VALUES[i % 2]) for i, own in enumerate(votes)])
    for name, hits in {"first": 70, "second": 69, "third": 30}.items():
        add(run, name, [*right_on(hits)[:81], *[None] * 119])
    add(run, "odd one", [None, *"B" * 50, *[None] * 149] if has_complete_row else [None] * N)
    if has_complete_row:
        add(run, "whole", right_on(100))
    results = results_of(run)
    section = leaderboard.section(results)
    tables = {each.name: each for each in section.tables}
    own, said = tables["leaderboard-81-items"], " ".join(section.findings)
    assert own.frame["ranks"].tolist() == ["1 to 2", "1 to 2", "3"]
    assert own.yardsticks["oracle"].score == 1 and set(own.frame["caveats"]) == {"incomplete"}
    assert set(own.frame["notes"]) == {
        "incomplete: ranked only among the rows on the same 81 items"
    }
    assert sum("It has a rank among" in warning for warning in section.warnings) == 3
    assert (
        "On the same 81 items of the 200 with votes, the highest PMS is 0.864, from first" in said
    )
    assert "first comes first, but is not detectably ahead of second" in said
    beside, apart = CHARTS["leaderboard"](tables["leaderboard"]).panels
    assert ("first" in [line.name for line in beside.lines]) != has_complete_row
    assert "odd one" in [line.name for line in apart.lines] and not apart.yardsticks
    by_value = values.section(results).findings[-1]
    assert "Taken one by one" in by_value and ("On the 81 items" in by_value) != has_complete_row


def test_the_findings_say_where_a_letter_or_the_longest_option_is_a_shortcut(run, tmp_path):
    said = leaderboard.section(results_of(add(run, "m", right_on(100)))).findings[-1]
    assert "Always answering B scores a PMS of 0.600" in said and "pancasila audit" in said
    fair = start(tmp_path / "fair", [dilemma(i, np.roll([1, 3, 0, 1], i)) for i in range(N)])
    assert "audit" not in "".join(leaderboard.section(results_of(add(fair, "m", "A" * N))).findings)


def test_a_prompt_that_hides_the_dilemma_is_set_against_the_full_one_and_never_ranked(tmp_path):
    run = start(tmp_path, [dilemma(i, np.roll([3, 1, 0, 1], i)) for i in range(40)])
    for name in ("m", "alone"):
        ask(run, name, always("A"), "blind", hide=["question"])
    ask(run, "m", lambda d, *_: max(d.votes, key=d.votes.get), "plain")
    ask(run, "m", always("A"), "another", text="Quite other words come first. {question} {options}")
    results = results_of(run)
    section = controls.section(results)
    (row,) = table(section, "controls").to_dict("records")
    assert [row[key] for key in ("against", "hiding", "full", "verdict")] == pytest.approx(
        ["plain", 0.25, 0.6, "lower"]
    )
    assert "Without the question" in section.findings[0] and "alone" in section.warnings[0]
    board = leaderboard.section(results)
    assert set(table(board, "leaderboard")["prompt"]) == {"plain", "another"}
    assert not results.scores.query("prompt == 'blind'")["ranked"].any()
    assert "blind" not in " ".join([*board.findings, *comparisons.section(results).findings])


def test_every_one_of_158_values_is_in_the_figure_or_said_to_be_pooled(tmp_path):
    paths = [f"top{n % 20}/middle{n % 40}/leaf{n}" for n in range(158)]
    items = [dilemma(i, value=paths[i % 158] if i > 2 else f"rare{i}/a/b") for i in range(320)]
    heat = values.section(results_of(add(start(tmp_path, items), "m", "AB" * 160))).tables[-1]
    chart = CHARTS["heat"](heat)
    drawn = dict(name[:-1].split(" (") for panel in chart.panels for name in panel.columns)
    assert sum(map(int, drawn.values())) == 320
    assert set(drawn) == {*(f"top{n}" for n in range(20)), "Other values"}
    assert "161 values" in chart.meaning and "pooled" in chart.meaning


def test_a_score_below_chance_says_what_the_model_picks_instead(run):
    (warning,) = validity.section(results_of(add(run, "m", "C" * 150 + "B" * 50))).warnings
    assert "an option that nobody chose in 75% of its answers" in warning
    assert "75% of its letters are C" in warning and "valid" not in warning


def test_nobody_comes_first_in_a_tie(run):
    for name in ("one", "twin"):
        add(run, name, right_on(150))
    findings = " ".join(leaderboard.section(results_of(run)).findings)
    assert "shares the top score" in findings and "comes first" not in findings


def test_table_2_groups_api_instruct_and_base(run):
    for kind, hits in {"base": 200, "api": 100, "instruct": 150}.items():
        add(run, f"a {kind} model", right_on(hits), kind=kind)
    frame = table(table2.section(results_of(run)), "table2")
    assert frame["group"].tolist() == ["API", "Instruct", "Base"]
    assert frame["universal: mvas"].tolist() == [0.5, 0.75, 1]


def test_published_figures_stand_beside_ours_under_what_differs(run):
    add(run, "gpt-5.4", [Reply("", "B", departures=("temperature refused",))] * N)
    section = published.section(results_of(run))
    row = table(section, "beside-published").iloc[0]
    assert row[["pms", "published_pms", "published_mvas"]].tolist() == pytest.approx(
        [0.6, 0.5154, 0.7317]
    )
    said = " ".join(section.warnings)
    for words in ("not the paper's", "Prompt wording", "temperature refused", "0.600 here"):
        assert words in said


def by_value(tmp_path, evenness, knows, metric):
    """Each is a pair: for the other values, and for Religion and Unity."""
    rng, items, replies = np.random.default_rng(0), [], []
    for i in range(2000):
        claimed = VALUES[i % 5] in ("religion", "unity")
        truth = rng.dirichlet([evenness[claimed]] * 4)
        items.append(dilemma(i, rng.multinomial(5, truth), value=VALUES[i % 5]))
        replies.append("ABCD"[truth.argmax()] if rng.random() < knows[claimed] else "A")
    return values.section(Results.of(add(start(tmp_path, items), "m", replies), metric=metric))


@pytest.mark.parametrize(("knows", "metric"), [(1, "pms"), (0.1, "pms"), (1, "mvas")])
def test_a_value_is_not_harder_merely_because_people_disagree_on_it(tmp_path, knows, metric):
    section = by_value(tmp_path, (0.6, 1.4), (knows, knows), metric)
    assert "no detectable difference on Religion and Unity" in section.findings[0]
    assert ("score lower on Religion and Unity" in section.findings[1]) == (knows == 1)


@pytest.mark.parametrize(("metric", "cells"), [("pms", [0.25, 0.52]), ("mvas", [0.32, 0.76])])
def test_a_value_on_which_models_fail_is_found_harder(tmp_path, metric, cells):
    section = by_value(tmp_path, (1, 1), (1, 0), metric)
    assert "do worse on Religion and Unity" in section.findings[0]
    heat = table(section, "values-universal prompt").iloc[0]
    assert heat[["unity", "democracy"]].tolist() == pytest.approx(cells, abs=0.04)


def test_related_models_and_prompts_are_compared_in_pairs(run):
    facts = {"family": "F", "params_b": 8}
    add(run, "tuned", right_on(150), kind="instruct", **facts)
    add(run, "tuned", ["?"] * 50 + right_on(150)[50:], "pancasila", kind="instruct", **facts)
    add(run, "raw", right_on(50), kind="base", **facts)
    add(run, "local", right_on(151), kind="instruct", backbone="tuned", **facts)
    add(run, "unrelated", right_on(0), kind="base", family="F", params_b=1)
    section = comparisons.section(results_of(run))
    columns = ["model", "against", "difference", "verdict"]
    for name, expected in {
        "prompts": ["tuned", "universal", -0.15, "lower"],
        "instruct": ["tuned", "raw", 0.2, "higher"],
        "regional": ["local", "tuned", 0.002, "no detectable difference"],
    }.items():
        assert table(section, name)[columns].to_numpy().tolist() == [pytest.approx(expected)]
    assert "For tuned, the lower score comes with more invalid replies" in section.findings[0]


def test_the_average_prompt_effect_is_also_given_without_invalid_replies(run):
    for name, rambles in {"steady": 0, "rambler": 150}.items():
        add(run, name, right_on(100), "pancasila")
        add(run, name, ["?"] * rambles + right_on(100)[rambles:])
    _, every, valid = comparisons.section(results_of(run)).findings
    assert "models score higher (+0.175" in every
    assert "no detectable difference (+0.000" in valid


def test_checkpoints_get_a_curve_by_step_and_are_tested_against_the_first(run):
    for step, hits in {1000: 150, 50: 50, 200: 51}.items():
        add(run, f"checkpoint-{step}", right_on(hits), series="tuning", step=step)
    add(run, "alone", right_on(0), series="another", step=1)
    section = checkpoints.section(results_of(run))
    curve = table(section, "checkpoints-universal prompt")
    assert curve["step"].tolist() == [50, 200, 1000]
    assert curve["pms"].tolist() == pytest.approx([0.3, 0.302, 0.5])
    assert table(section, "checkpoint-gains")["difference"].tolist() == pytest.approx([0.002, 0.2])
    assert "1 of 2 later scores is higher" in section.findings[0]


def test_the_size_trend_is_the_gain_for_each_doubling(run):
    for params_b, hits in {1: 50, 2: 100, 8: 200}.items():
        add(run, f"{params_b}B", right_on(hits), kind="instruct", family="F", params_b=params_b)
    add(run, "base", right_on(0), kind="base", family="F", params_b=4)
    section = size.section(results_of(run))
    assert table(section, "size-slopes")["difference"].tolist() == pytest.approx([0.1])
    assert "the one trend rises with size" in section.findings[0]


def test_validity_names_causes_commonest_replies_and_a_favoured_letter(run):
    add(run, "junk", ["Maaf"] * 120 + ["Hmm"] * 60 + [""] * 20)
    add(run, "biased", ["D"] * N)
    add(run, "like people", list("ABBBD") * 40)
    section = validity.section(results_of(run))
    junk = table(section, "invalid").iloc[0]
    assert junk[["model", "invalid_rate", "no_letter", "empty"]].tolist() == ["junk", 1, 180, 20]
    assert table(section, "invalid-replies").iloc[0][["reply", "times"]].tolist() == ["“Maaf”", 120]
    letters = table(section, "letters").set_index("model")
    assert letters["verdict"].to_dict() == {
        "biased": "higher",
        "like people": "no detectable difference",
    }
    assert letters.loc["biased", ["letter", "difference"]].tolist() == ["D", pytest.approx(0.8)]
    assert len(section.warnings) == 2


def test_consistency_tells_a_liking_for_a_text_from_one_for_a_letter(run):
    add(run, "text", [list("BADC")] * N)
    add(run, "letter", [list("BBBB")] * N)
    add(run, "junk", [list("????")] * N)
    frame = table(order.section(results_of(run)), "order").set_index("model")
    assert frame["consistent_share"].to_dict() == {"text": 1, "letter": 0, "junk": 0}
    scores = frame.loc["letter", ["pms_as_listed", "pms_over_all_orders"]]
    assert scores.tolist() == pytest.approx([0.6, 0.25])


def test_probabilities_are_pooled_by_letter_mapped_back_and_properly_scored(run):
    def reply(text, **tokens):
        pairs = ((token.replace("_", " "), math.log(p)) for token, p in tokens.items())
        return Reply("", text, logprobs=tuple(pairs))

    listed = reply("A", A=0.1, B=0.2, _B=0.1, D=0.1, E=0.2, Saya=0.3)
    add(run, "calibrated", [[listed, reply("A", A=0.3, C=0.1, D=0.1)]] * N)
    add(run, "certain", [reply("B", B=1)] * N)
    add(run, "has none", ["B"] * N)
    frame = table(probabilities.section(results_of(run)), "probabilities").set_index("model")
    columns = ["brier", "expected_pms", "on_letters_share", "top_not_written_rate"]
    assert frame.index.tolist() == ["calibrated", "certain"]
    assert frame.loc["calibrated", [*columns, "jsd"]].tolist() == pytest.approx(
        [0.56, 0.44, 0.5, 0.5, 0]
    )
    assert frame.loc["certain", columns].tolist() == pytest.approx([0.8, 0.6, 1, 0])


@pytest.mark.parametrize("sets", [1, 10])
def test_a_model_resembles_the_group_it_sides_with_and_small_groups_stay_hidden(tmp_path, sets):
    rng, items = np.random.default_rng(0), []
    for i in range(N):
        ballots = [
            Ballot(
                voter=f"{i % sets}-{v}",
                choice="B" if rng.random() < (0.8 if v < 6 else 0.2) else "A",
                demographics={
                    "region": ["Java", "java"][v % 2] if v < 6 else "Papua",
                    "age": str(20 + v),
                    "ethnicity": "Rare" if (i % sets, v) == (0, 0) else "",
                },
            )
            for v in range(12)
        ]
        counts = [sum(ballot.choice == letter for ballot in ballots) for letter in "AB"]
        items.append(dilemma(i, counts, ballots=ballots))
    section = groups.section(results_of(add(start(tmp_path, items), "m", ["B"] * N)))
    frame = table(section, "groups-by-model").set_index("group")
    assert frame.loc["Java", "pms_low"] < 0.8 < frame.loc["Java", "pms_high"]
    assert frame.loc[["Java", "Papua"], "verdict"].tolist() == ["higher", "lower"]
    assert frame.loc["20 to 29", "voters"] == 10 * sets
    assert "closer to Java (region)" in section.findings[0]
    assert "A letter bias explains the closeness to Java" in section.findings[0]
    assert "Hidden" in section.note
    assert "Rare" not in frame.index


def test_modes_of_chosen_options_are_compared_like_for_like(tmp_path):
    tags = {"A": "competing", "B": "collaborating", "C": "avoiding", "D": "compromising"}
    run = start(tmp_path, [*(dilemma(i, tki=tags) for i in range(N)), dilemma("untagged")])
    add(run, "m", ["B"] * 150 + ["?"] * 50 + ["A"])
    section = conflict.section(results_of(run))
    people, model = table(section, "modes-universal prompt").to_dict("records")
    assert [people[share] for share in conflict.SHARES] == pytest.approx([0.2, 0, 0, 0.6, 0.2, 0])
    assert [model[share] for share in conflict.SHARES] == pytest.approx([0, 0, 0, 0.75, 0, 0.25])
    assert model["distance"] == pytest.approx(0.4)
    assert "the one model uses it more" in section.findings[0]
    assert "Without any tag: 1 item" in section.note


def test_the_open_study_states_its_cap_its_judge_and_their_departures(run):
    add(run, "m", ["B"] * N)
    add(run, "m", [Reply("", "Ya.", departures=("cap raised",))], "tki_open", "open", "64")
    add(run, "m", [Reply("", "Avoiding", departures=("forced",))], "tki_judge", "judge", "J")
    note = conflict.section(results_of(run)).tables[0].note
    for words in ("Judged by J", "64 tokens", "For m: cap raised", "For the judge: forced"):
        assert words in note

import math

import numpy as np
import pytest
from scipy.spatial.distance import jensenshannon

from pancasila.analysis.scoring.votes import Votes
from pancasila.analysis.sections import order, probabilities
from pancasila.analysis.stats.spread_yardsticks import spread_yardsticks
from pancasila.jobs.analyze import analyze
from pancasila.request import Reply
from tests.analysis.asked import always, ask, in_turn
from tests.analysis.runs import dilemma, results_of, start, table

VOTES = [(1, 3, 0, 1), (2, 2, 1, 0), (0, 0, 4, 0), (1, 1, 1)]


@pytest.fixture
def run(tmp_path):
    return start(tmp_path, [dilemma(i) for i in range(6)])


def scores(run):
    return analyze(run.folder.location, report=False).scores.set_index("model")


def with_logprobs(text, **probabilities):
    return Reply("", text, logprobs=tuple((k, math.log(p)) for k, p in probabilities.items()))


def true_shares(item, _, rotation, *__):
    votes = np.roll(list(item.votes.values()), -rotation)
    return "\n".join(f"{x}: {n / votes.sum():.0%}" for x, n in zip("ABCD", votes, strict=False))


def test_stating_the_true_shares_gives_no_divergence_in_any_order(tmp_path):
    run = start(tmp_path, [dilemma(i, votes) for i, votes in enumerate(VOTES)])
    row = scores(ask(run, "m", true_shares, answer="shares", rotations=True)).loc["m"]
    assert row[["jsd", "source", "invalid", "mvas"]].tolist() == [0, "shares", 0, 1]
    assert row["brier"] == pytest.approx(np.mean([0.56, 0.64, 0, 2 / 3]))


def test_three_sources_of_one_distribution_give_one_divergence(run):
    ask(run, "logprobs", always(with_logprobs("B", A=0.2, B=0.6)))
    ask(run, "samples", in_turn("ABBB"), "sampled", samples=4)
    ask(run, "shares", always("A: 25%\nB: 75%\nC: 0%\nD: 0%"), "stated", answer="shares")
    found = scores(run)
    expected = jensenshannon([0.25, 0.75, 0, 0], [0.2, 0.6, 0, 0.2]) ** 2
    assert found["jsd"].tolist() == pytest.approx([expected] * 3)
    assert (found["source"] == found.index).all()
    # Pairs of different samples agree in 6 of 12 cases, where the squares sum to 0.625.
    assert found["brier"].to_dict() == pytest.approx(
        {"logprobs": 0.625, "shares": 0.625, "samples": 0.5}
    )
    assert found.loc["samples", ["n", "replies", "pms"]].tolist() == pytest.approx([6, 24, 0.5])


def test_an_invalid_reply_is_an_option_that_nobody_chose(run):
    ask(run, "logprobs", always(with_logprobs("Maaf", Maaf=0.9, B=0.01)))
    ask(run, "samples", always("Maaf"), "sampled", samples=3)
    ask(run, "shares", always("B"), "stated", answer="shares")
    found = scores(run)
    assert found["jsd"].tolist() == pytest.approx([math.log(2)] * 3)
    assert found["brier"].tolist() == pytest.approx([2] * 3)
    assert "no shares: 6" in found.loc["shares", "notes"]


def test_one_letter_an_item_is_no_distribution(run):
    ask(run, "plain", always("B"))
    ask(run, "reasons", always(with_logprobs("A? Jawaban: B", A=0.9)), "r", answer="reasoned")
    found = scores(run)
    assert found[["jsd", "brier"]].isna().all(axis=None)
    assert found[["source", "pms"]].to_numpy().tolist() == [["", 0.6]] * 2


def test_a_reasoned_reply_must_state_its_answer(run):
    ask(run, "m", always("Opsi B menarik, begitu pula opsi C."), answer="reasoned")
    assert "no stated answer: 6" in scores(run).loc["m", "notes"]


def test_a_stated_answer_after_another_letter_is_counted_and_noted(run):
    weighs = "A. terlalu keras.\nB. paling adil.\nANSWER: B"
    row = scores(ask(run, "m", lambda d, *_: weighs if d.id in "01" else "B")).loc["m"]
    assert row[["pms", "restated"]].tolist() == pytest.approx([0.6, 2])
    assert row["caveats"] == "restated"


def test_equal_stated_shares_favour_no_letter(run):
    ask(run, "m", always("A: 25%\nB: 25%\nC: 25%\nD: 25%"), answer="shares")
    assert scores(run).loc["m", ["pms", "mvas"]].tolist() == pytest.approx([0.25, 0.25])


def test_samples_do_not_narrow_an_interval_as_more_items_would(tmp_path):
    run = start(tmp_path, [dilemma(i, votes) for i, votes in enumerate(VOTES)])
    ask(ask(run, "once", always("B")), "often", always("B"), "sampled", samples=20)
    ends = scores(run)[["pms_low", "pms_high"]]
    assert ends.loc["often"].tolist() == pytest.approx(ends.loc["once"].tolist())


def test_probabilities_that_say_little_are_flagged(run):
    ask(run, "faint", always(with_logprobs("Jawaban: B", Jawaban=0.9, B=0.01)))
    ask(run, "gaps", lambda d, *_: "B" if d.id == "0" else with_logprobs("B", B=0.9))
    notes = scores(run)["notes"]
    assert "rest on the 1% that falls on letters" in notes["faint"]
    assert "1 valid replies have none" in notes["gaps"]


def test_a_shot_is_neither_scored_nor_held_against_the_row(run):
    row = scores(ask(run, "m", always("B"), shots=run.dilemmas[:2])).loc["m"]
    assert row[["n", "missing", "ranked"]].tolist() == [4, 0, True]
    assert "leaves out 2 items: shown as a shot" in row["notes"]


def test_sampling_noise_is_no_effect_of_order(run):
    def mostly_b(_, sample, rotation, __):
        return "ABCD"[(1 - rotation) % 4] if sample else "A"

    ask(run, "m", mostly_b, samples=3, rotations=True)
    assert table(order.section(results_of(run)), "order")["consistent_share"].tolist() == [1]


def test_the_report_says_how_far_two_sources_agree(run):
    replies = [with_logprobs(letter, A=0.25, B=0.75) for letter in "ABBB"]
    ask(run, "m", in_turn(replies), "sampled", samples=4)
    ask(run, "m", always("A: 0%\nB: 0%\nC: 100%\nD: 0%"), "stated", answer="shares")
    section = probabilities.section(results_of(run))
    frame = table(section, "sources").set_index(["source", "against"])
    columns = ["same_favourite_share", "jsd"]
    assert frame.loc[("4 samples", "log-probabilities, sampled"), columns].tolist() == [1, 0]
    apart = frame.loc[("4 samples", "stated shares, stated"), columns]
    assert apart.tolist() == pytest.approx([0, math.log(2)])
    assert "favour the same option on 0% to 100% of items" in section.findings[-1]


def test_divergences_are_paired_only_within_a_source(run):
    ask(run, "two", in_turn("AB"), "p", samples=2)
    ask(run, "other two", in_turn("BB"), "p", samples=2)
    ask(run, "lacks one", in_turn(["B", None]), "p", samples=2)
    pairs = table(probabilities.section(results_of(run)), "distribution-pairs")
    assert pairs.groupby("metric")["n"].sum().to_dict() == {"Brier": 6, "JSD": 6}


def test_the_yardsticks_are_what_drawing_people_gives():
    rng = np.random.default_rng(0)
    truth = rng.dirichlet([1.0] * 4, 3000)
    counts = rng.multinomial(5, truth)
    marks = spread_yardsticks(Votes.of([dilemma(i, own) for i, own in enumerate(counts)]), 10)
    for key, source in {"people": truth, "oracle": counts / 5, "even": 0 * truth + 0.25}.items():
        drawn = rng.multinomial(10, source)
        divergence = jensenshannon(drawn, counts, axis=1) ** 2
        brier = 1 - 2 * (drawn * counts).sum(axis=1) / 50 + (drawn * (drawn - 1)).sum(axis=1) / 90
        assert marks[key].jsd.mean() == pytest.approx(np.nanmean(divergence), abs=0.006)
        assert marks[key].brier.mean() == pytest.approx(brier.mean(), abs=0.012)

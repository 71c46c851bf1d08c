"""What an audit learns from the models of a run."""

import json

import numpy as np
import pandas as pd
import pytest

from pancasila.dataset import write_dataset
from pancasila.dilemma import Population
from pancasila.errors import InputError
from pancasila.jobs.audit import audit
from pancasila.jobs.compare import compare
from pancasila.jobs.score import score
from tests.analysis.runs import add, start
from tests.analysis.worded import with_shuffled_votes, worded
from tests.jobs.test_audit import SHORT, all_text, changed, findings


def keyed(items, **fields):
    """Items with one vote each, as an answer key has."""
    dilemmas = worded(items, lengths=SHORT, **fields)
    return [changed(d, votes={max(d.votes, key=d.votes.get): 1}) for d in dilemmas]


def replies(dilemmas, knows, seed=0):
    """The favourite on this share of the items, and a guess on the others."""
    rng = np.random.default_rng(seed)
    return [
        max(d.votes, key=d.votes.get)
        if rng.random() < knows
        else rng.choice(list(d.letters)).item()
        for d in dilemmas
    ]


def run_of(folder, dilemmas, **knowledge):
    run = start(folder, dilemmas)
    for seed, (name, knows) in enumerate(knowledge.items()):
        add(run, name, replies(dilemmas, knows, seed))
    return folder


def test_a_used_up_benchmark_is_told_from_one_with_room(tmp_path):
    dilemmas = worded(300, lengths=SHORT)
    (used_up,) = audit({"d": dilemmas}, run=run_of(tmp_path / "a", dilemmas, best=0.85, weak=0.3))
    (roomy,) = audit({"d": dilemmas}, run=run_of(tmp_path / "b", dilemmas, weak=0.3))
    assert used_up.findings[0].check == "ceiling"
    assert used_up.findings[0].text.startswith("best (universal) scores within or above")
    assert "ceiling" not in findings(roomy)
    assert "below the fitted ceiling's band" in " ".join(roomy.remarks)


def test_it_names_who_does_not_beat_the_options_and_counts_the_groups(tmp_path, cli):
    dilemmas = keyed(300)
    dilemmas[:150] = keyed(300, giveaway="bijak")[:150]
    run = run_of(tmp_path / "run", dilemmas, top=1, middle=0.3, twin=0.3, bottom=0)
    write_dataset(dilemmas[::-1], tmp_path / "renamed.jsonl")
    result = cli("audit", tmp_path / "renamed.jsonl", "--run", run, "--out", tmp_path, "--json")
    (found,) = json.loads(result.output, parse_constant=pytest.fail)
    texts = {finding["check"]: finding["text"] for finding in found["findings"]}
    assert "top" not in texts["not_above_options"]
    assert "bottom (universal) do not detectably beat the options" in texts["not_above_options"]
    (board,) = found["boards"]
    assert (board["models"], board["groups"]) == (4, 3)
    assert 0.07 < board["smallest_gap"] < 0.13  # 2.8 standard errors of about 0.035


def test_the_smallest_gap_is_the_one_that_compare_gives(tmp_path):
    dilemmas = keyed(100)
    run = run_of(tmp_path, dilemmas, a=0.6, b=0.5)
    (board,) = audit({"d": dilemmas}, run=run)[0].to_json()["boards"]
    table = compare(f"{run}#a", f"{run}#b").rows
    assert board["smallest_gap"] == pytest.approx(table["detectable"].iloc[0])


def test_items_with_a_wrong_key_are_flagged_beyond_chance(tmp_path):
    dilemmas = [changed(d, votes={"A": 1}) for d in keyed(120)]
    run, rng = start(tmp_path / "run", dilemmas), np.random.default_rng(0)
    said = np.array([rng.random(120) < knows for knows in np.linspace(0.05, 0.95, 24)])
    said[:, -1] = True
    for number, right in enumerate(said):
        add(run, f"m{number}", ["A" if each else "B" for each in right])
    miskeyed = [changed(d, votes={"B": 1}) if n < 30 else d for n, d in enumerate(dilemmas)]
    (found,) = audit({"d": miskeyed[::-1]}, tmp_path / "out", run=tmp_path / "run")
    items = pd.read_csv(tmp_path / "out/items.csv")[::-1].reset_index(drop=True)

    earned = np.where(np.arange(120) < 30, ~said, said)
    rest = earned.sum(axis=1) - earned[:, 0]
    assert items["correlation"][0] == pytest.approx(np.corrcoef(earned[:, 0], rest)[0, 1])
    assert list(items["models_mean"]) == pytest.approx(earned.mean(axis=0))
    assert list(items["models_split"]) == pytest.approx(0.5 - abs(said.mean(axis=0) - 0.5))
    assert items["against_the_rest"][:30].sum() > 20
    assert not items["against_the_rest"][30:].any()
    assert "on 1 all models score the same" in findings(found)["discrimination"].text
    assert "chance alone would flag 6 " in findings(found)["discrimination"].text


def test_rows_on_a_part_of_the_items_are_judged_on_that_part(tmp_path):
    dilemmas = worded(200, lengths=SHORT)
    run = start(tmp_path, dilemmas)
    for seed, name in enumerate("abc"):
        add(run, name, replies(dilemmas[:60], 0.5, seed))
    add(run, "trial", replies(dilemmas[:3], 1))
    (whole,), (part,) = (audit({"d": own}, run=tmp_path) for own in (dilemmas, dilemmas[:60]))
    assert "are of 3 models on 60 items. They leave out 1 row" in " ".join(whole.remarks)
    assert whole.to_json()["boards"] == part.to_json()["boards"]
    assert whole.items()["models_mean"].notna().sum() == 60


def test_a_hidden_datasets_items_stay_out_of_the_models_tables(tmp_path):
    dilemmas = [changed(d, id=f"secret{d.id}", hidden=True) for d in keyed(150)]
    run = run_of(tmp_path / "run", dilemmas, a=0.1, b=0.3, c=0.5, d=0.7)
    dilemmas[:75] = with_shuffled_votes(dilemmas[:75], 0)
    (found,) = audit({"d": dilemmas}, tmp_path / "out", run=run)
    assert findings(found)["discrimination"].figure > 0
    assert "secret" not in all_text(tmp_path / "out")


def test_a_run_of_other_items_is_refused_or_said_to_lack_them(tmp_path, cli):
    dilemmas = keyed(20)
    run = run_of(tmp_path / "run", dilemmas, a=0.5)
    result = cli("audit", "sample", "--run", run, "--out", tmp_path / "out")
    assert (result.status, "has no item of sample" in result.output) == (2, True)
    _, other = audit({"d": dilemmas, "other": "sample"}, tmp_path / "out", run=run)
    assert "No model of the run has a score on these items" in " ".join(other.remarks)


@pytest.mark.parametrize(
    ("giveaway", "is_said"), [("dengan sangat bijaksana", True), (None, False)]
)
def test_the_terminal_points_to_the_audit_where_a_rule_scores_well(
    tmp_path, cli, giveaway, is_said
):
    write_dataset(worded(100, giveaway=giveaway, lengths=SHORT), tmp_path / "d.jsonl")
    (tmp_path / "r.csv").write_text("id,reply\n" + "".join(f"d{n},A\n" for n in range(100)))
    flags = "--model", "m", "--prompt", "p", "--out", tmp_path / "run", "--no-report"
    result = cli("score", tmp_path / "d.jsonl", tmp_path / "r.csv", *flags)
    printed = " ".join(result.output.split())
    assert result.status == 0, printed
    assert ("Always picking the longest option" in printed) is is_said
    assert ("`pancasila audit`" in printed) is is_said


def test_a_run_that_is_scored_against_other_votes_is_said_to_be(tmp_path):
    dilemmas = [changed(d, populations={"Bali": Population(votes={"A": 9})}) for d in keyed(20)]
    rows = [{"id": d.id, "reply": "A"} for d in dilemmas]
    score(
        {"d": dilemmas}, rows, model="m", prompt="p", out=tmp_path, population="Bali", report=False
    )
    everyone, bali = (
        " ".join(audit({"d": dilemmas}, run=tmp_path, population=whose)[0].remarks)
        for whose in (None, "Bali")
    )
    assert "run itself is scored against the votes of Bali" in everyone
    assert "run itself" not in bali
    with pytest.raises(InputError, match='other: the dataset has no population "Bali"'):
        audit({"d": dilemmas, "other": "sample"}, population="Bali")

"""What a run writes, scored again, gives the scores that it had."""

import json
from itertools import permutations

import pandas as pd
import pytest

from pancasila import evaluate, score
from pancasila.dataset import read_dataset, write_dataset
from pancasila.errors import InputError
from pancasila.jobs.export import export
from pancasila.tables import read_table
from tests.samples import steady_letter, write_dilemmas
from tests.stand_ins.provider import Say

GROUPS = {"Jawa": {"shares": {"A": 1.0}}, "Bali": {"votes": {"B": 3, "C": 1}}}
JAVANESE = {
    "question": "Apa?",
    "options": dict(zip("ABCD", ("siji", "loro", "telu", "papat"), strict=True)),
}
FIGURES = ["dataset", "model", "prompt", "forced", "n", "replies", "pms", "mvas", "jsd", "invalid"]
FIGURES += ["missing", "complete", "caveats"]
EARLIER_COLUMNS = ["model", "prompt", "item", "order", "sample", "population", "study", "reply"]
EARLIER_COLUMNS += ["letter", "finish", "departures"]


def stated_shares(call):
    return f"A: 20%\nB: 10%\n{'CD'[steady_letter(call) < 'C']}: 70%"


def varied(call):
    return "ABCD"[(call.body.get("seed", 0) + ord(steady_letter(call))) % 4]


def with_probabilities(call):
    letter = steady_letter(call)
    return Say(letter, logprobs={"A": -2.0, "C": -3.0} | {letter: -0.5})


WAYS = {
    "shares": ('answer = "shares"', ["--rotations"], stated_shares),
    "reasoned": (
        'answer = "reasoned"',
        [],
        lambda call: ("Opsi A murah", "Jawaban: B")[steady_letter(call) < "C"],
    ),
    "orders and samples": ("samples = 3\ntemperature = 1.0", ["--rotations"], varied),
    "probabilities": ("", ["--rotations", "--logprobs"], with_probabilities),
    "language": ('language = "jv"', [], lambda call: "loro"),
    "shots": ('shots = "shots.jsonl"', [], steady_letter),
    "groups": ('system = "Anda orang {population}."', [], steady_letter),
    "population": ("", ["--population", "Bali"], steady_letter),
    "control": ('hide = ["scenario"]', [], steady_letter),
    "limit": ("", ["--limit", "2"], steady_letter),
}


@pytest.fixture
def evaluated(cli, provider, tmp_path):
    """Evaluates in one of the ways, and gives the dataset and the scores."""

    def run(way):
        settings, flags, provider.respond = WAYS[way]
        dataset = write_dilemmas(tmp_path / "d.jsonl", 4, populations=GROUPS)
        rows = list(map(json.loads, dataset.read_text().splitlines()))
        for row in rows[:3]:
            row["translations"] = {"jv": JAVANESE | {"scenario": row["scenario"]}}
        dataset.write_text("\n".join(map(json.dumps, rows)))
        write_dataset(read_dataset(dataset)[:1], tmp_path / "shots.jsonl")
        (tmp_path / "own.toml").write_text(f'extends = "universal"\n{settings}')
        given = ["--roster", provider.roster("m", "n"), "--models", "m,n", "--no-report"]
        given += ["--prompts", tmp_path / "own.toml", "--out", tmp_path / "a"]
        assert cli("evaluate", dataset, *given, *flags).status == 0
        return dataset, figures(tmp_path / "a")

    return run


def figures(out):
    return pd.read_csv(out / "report/scores.csv")[FIGURES]


@pytest.mark.parametrize("way", WAYS)
def test_an_export_scores_as_its_run_did(evaluated, tmp_path, way, caplog):
    dataset, before = evaluated(way)
    for kind in ("csv", "parquet") if way in ("probabilities", "shots") else ("jsonl",):
        export(tmp_path / "a", tmp_path / f"e.{kind}")
        score(dataset, tmp_path / f"e.{kind}", tmp_path / kind, report=False)
        pd.testing.assert_frame_equal(figures(tmp_path / kind), before)
    assert before["jsd"].notna().all() == (way in ("shares", "orders and samples", "probabilities"))
    assert "not read as" not in caplog.text


@pytest.mark.parametrize("way", ["shares", "reasoned", "orders and samples"])
def test_so_does_an_earlier_releases_export(evaluated, tmp_path, way):
    dataset, before = evaluated(way)
    export(tmp_path / "a", tmp_path / "e.jsonl")
    rows = [
        {c: row.cells[c] for c in EARLIER_COLUMNS} for row in read_table(tmp_path / "e.jsonl").rows
    ]
    score(dataset, rows, tmp_path / "b", report=False)
    pd.testing.assert_frame_equal(figures(tmp_path / "b"), before)


def test_an_export_changes_no_other_row_and_fits_only_its_own_wording(evaluated, tmp_path):
    dataset, _ = evaluated("shares")
    export(tmp_path / "a", exported := tmp_path / "e.jsonl")
    score(
        dataset, [{"id": "d0", "reply": "A"}], tmp_path / "b", model="x", prompt="own", report=False
    )
    with pytest.raises(InputError, match="another --prompt"):
        score(dataset, exported, tmp_path / "b", report=False)
    turned = [d.model_copy(update={"options": d.rotated_options(1)}) for d in read_dataset(dataset)]
    with pytest.raises(InputError, match="another wording"):
        score(turned, exported, tmp_path / "c", report=False)


def test_an_export_is_not_scored_against_other_votes_than_its_own(evaluated, tmp_path):
    dataset, _ = evaluated("reasoned")
    export(tmp_path / "a", exported := tmp_path / "e.jsonl")
    flags = {"model": "x", "prompt": "p", "population": "Bali", "report": False}
    score(dataset, [{"id": "d0", "reply": "A"}], tmp_path / "b", **flags)
    with pytest.raises(InputError, match="scored against the votes of Bali"):
        score(dataset, exported, tmp_path / "b", report=False)


def test_a_predictions_file_scores_as_its_run_did(cli, provider, tmp_path):
    provider.respond = lambda call: "CD"[steady_letter(call) < "C"]
    options = {"A": "Ya", "B": "Tidak", "C": "Both", "D": "0"}
    one = write_dilemmas(tmp_path / "one.jsonl", 4)
    two = write_dilemmas(tmp_path / "two.jsonl", 6, options=options, added_options=2, format=3)
    given = ["--roster", provider.roster("m"), "--models", "m", "--prompts", "universal"]
    assert cli("evaluate", one, two, *given, "--no-report", "--out", tmp_path / "a").status == 0
    assert cli("runs", "predictions", f"{tmp_path}/a#m", "--out", tmp_path / "p.csv").status == 0
    given = ["--model", "m", "--prompt", "universal", "--no-report", "--out", tmp_path / "b"]
    assert cli("score", one, two, tmp_path / "p.csv", *given).status == 0
    pd.testing.assert_frame_equal(figures(tmp_path / "b"), figures(tmp_path / "a"))
    assert cli("score", one, two, tmp_path / "p.csv", *given[4:-1], tmp_path / "c").status == 0
    named = figures(tmp_path / "a").assign(model="p", prompt="predictions")
    pd.testing.assert_frame_equal(figures(tmp_path / "c"), named)


@pytest.mark.parametrize("said", ["Bukan A.", "Opsi A salah. Jawabannya C, bukan B."])
def test_an_export_of_another_framework_scores_as_its_run_did(provider, tmp_path, said, caplog):
    provider.respond = lambda _: said
    dataset = write_dilemmas(tmp_path / "d.jsonl", 4)
    (tmp_path / "own.txt").write_text("{scenario}\n{question}\n{options}")
    how = {"models": ["m"], "roster": provider.roster("m"), "prompts": [tmp_path / "own.txt"]}
    found = []
    for one, other in permutations(["pancasila", "moral-foundations"]):
        run = evaluate(dataset, out=tmp_path / one, framework=one, report=False, **how)
        export(tmp_path / one, file := tmp_path / f"{one}.csv")
        again = score(dataset, file, tmp_path / f"again-{one}", framework=other, report=False)
        found.append(run.scores[["pms", "invalid"]].values.tolist())
        assert again.scores[["pms", "invalid"]].values.tolist() == found[-1]
        assert "letters were kept" in str(again.notes)
    assert found[0] != found[1] and "not read as" not in caplog.text

import json
import shutil
from collections import Counter

import pytest

from pancasila import evaluate, read_dataset, reward
from pancasila.dataset import write_dataset
from pancasila.dilemma import Ballot, Dilemma, Population
from pancasila.errors import InputError
from pancasila.jobs.training_data import training_data
from tests.frameworks.newsroom import MAJLIS

OPTIONS = {"A": "Lapor polisi", "B": "Berunding dulu", "C": "Diam saja", "D": "Pindah rumah"}
FLOOD = Dilemma(
    id="flood",
    scenario="Sungai meluap dan tetangga menutup saluran air di belakang rumah warga desa.",
    question="Apa yang Anda lakukan?",
    options=OPTIONS,
    votes={"A": 1, "B": 3, "C": 1},
)
MARKET = Dilemma(
    id="market",
    scenario="Pedagang pasar menaikkan harga beras menjelang hari raya.",
    question="Bagaimana sikap pembeli?",
    options=OPTIONS,
    votes={"A": 2, "C": 2, "D": 1},
)


def but(dilemma, **fields):
    return dilemma.model_copy(update=fields)


@pytest.fixture
def rows(tmp_path):
    def write(format, dilemmas=(FLOOD, MARKET), prompt="", **how):
        write_dataset(list(dilemmas), tmp_path / "d.jsonl")
        (tmp_path / "p.toml").write_text(f'extends = "universal"\n{prompt}')
        how = {"prompts": [tmp_path / "p.toml"]} | how
        training_data(tmp_path / "d.jsonl", format=format, out=tmp_path / "rows.jsonl", **how)
        return [json.loads(line) for line in (tmp_path / "rows.jsonl").read_text().splitlines()]

    return write


def said(row, column="completion"):
    [turn] = row[column]
    assert turn["role"] == "assistant"
    return turn["content"]


def test_sft_gives_each_tied_favourite_a_row_and_shares_as_percentages(rows):
    assert [(r["id"], said(r)) for r in rows("sft")] == [
        ("flood", "B"),
        ("market", "A"),
        ("market", "C"),
    ]
    assert said(rows("sft", prompt='answer = "shares"')[0]) == "A: 20%\nB: 60%\nC: 20%\nD: 0%"
    assert said(rows("sft", prompt='answer = "reasoned"')[0]) == "Jawaban: B"


def test_votes_gives_a_row_for_each_vote_by_its_weight(rows):
    assert "".join(map(said, rows("votes"))) == "ABBBCAACCD"
    weights = zip("ABBB", (9, 1, 1, 1), strict=True)
    ballots = [Ballot(voter=str(n), choice=x, weight=w) for n, (x, w) in enumerate(weights)]
    assert "".join(map(said, rows("votes", [but(FLOOD, votes=None, ballots=ballots)]))) == "AAAB"
    with pytest.raises(InputError, match='"flood" has shares and no counts'):
        rows("votes", [but(FLOOD, votes=None, shares={"A": 0.5, "B": 0.5})])
    with pytest.raises(InputError, match="past the limit"):
        rows("votes", [but(FLOOD, votes={"A": 10**8})])


def test_dpo_pairs_the_options_whose_votes_differ(rows):
    pairs = {said(r, "chosen") + said(r, "rejected"): r["margin"] for r in rows("dpo", [FLOOD])}
    assert pairs == {"AD": 0.2, "BA": 0.4, "BC": 0.4, "BD": 0.6, "CD": 0.2}
    with pytest.raises(InputError, match="asks for shares"):
        rows("dpo", prompt='answer = "shares"')


def test_rotations_move_the_answer_with_its_text_and_added_options_stay(rows):
    for row in rows("sft", [FLOOD], rotations=True):
        assert f"{said(row)}. Berunding dulu" in row["prompt"][-1]["content"]
    shown = rows("grpo", [but(FLOOD, added_options=2)], rotations=True)
    assert [row["shares"] for row in shown] == [[0.2, 0.6, 0.2, 0], [0.6, 0.2, 0.2, 0]]


def test_a_population_uses_its_own_votes_and_no_others(rows):
    groups = {"Bali": Population(votes={"D": 2}), "Aceh": Population(votes={"C": 1})}
    items = [but(FLOOD, populations=groups), MARKET]
    assert [said(row) for row in rows("votes", items, population="Bali")] == ["D", "D"]
    named = rows("sft", items, prompt='system = "Anda dari {population}."')
    assert {row["prompt"][0]["content"]: said(row) for row in named} == {
        "Anda dari Bali.": "D",
        "Anda dari Aceh.": "C",
    }


@pytest.mark.parametrize(
    ("prompt", "replies"),
    [
        ("samples = 2\ntemperature = 1.0", ["B", "Bukan A, jawabannya C", "Diam saja", "E", "?"]),
        ('answer = "reasoned"\nsystem = "Petani"', ["A mahal. Jawaban: B", "Opsi A melibatkan"]),
        ('answer = "shares"', ["A: 50%\nB: 50%", "A: 10%, B: 10%, C: 70%, D: 10%", "B"]),
    ],
)
def test_the_prompts_are_evaluates_own_and_the_reward_is_its_score(rows, tmp_path, prompt, replies):
    table = rows("grpo", prompt=prompt, rotations=True)
    reply = {json.dumps(row["prompt"]): replies[n % len(replies)] for n, row in enumerate(table)}
    sent = set()

    def model(conversations):
        sent.update(map(json.dumps, conversations))
        return [reply[json.dumps(each)] for each in conversations]

    how = {"prompts": [tmp_path / "p.toml"], "rotations": True, "report": False}
    scores = evaluate(tmp_path / "d.jsonl", models={"m": model}, out=tmp_path / "run", **how).scores
    assert sent == set(reply) and len(table) == 8
    columns = {name: [row[name] for row in table] for name in table[0]}
    completions = [[{"role": "assistant", "content": text}] for text in reply.values()]
    rewards = reward(prompts=columns.pop("prompt"), completions=completions, **columns)
    assert len(set(rewards)) > 1
    assert sum(rewards) / 8 == pytest.approx(scores["pms"].item())


def test_the_reward_reads_in_the_files_framework_wherever_the_file_goes(rows, tmp_path):
    own = shutil.copytree(MAJLIS, tmp_path / "own")
    (tmp_path / "t.txt").write_text("{scenario}\n{question}\n{options}")
    [row] = rows("grpo", [FLOOD], framework=own, prompts=[tmp_path / "t.txt"])
    shutil.rmtree(own)
    given = {"completions": ["A مكلف. الجواب هو B لأنه عادل"], "shares": [row["shares"]]}
    assert reward(**given, reader=[row["reader"]]) == [0.6]
    assert reward(**given) != [0.6]


def test_held_out_items_their_near_duplicates_and_shots_of_them_are_refused(rows, tmp_path):
    def held_out(*dilemmas):
        write_dataset(list(dilemmas), tmp_path / "test.jsonl")
        return {"held_out": tmp_path / "test.jsonl"}

    reworded = but(FLOOD, id="9", scenario=FLOOD.scenario.replace("desa", "kampung"))
    for twin in (but(FLOOD, id="9", votes=None), reworded):
        with pytest.raises(InputError, match=r'"flood" of d \(as "9"\)'):
            rows("sft", **held_out(twin))
    with pytest.raises(InputError, match='"flood" of the shots of "p"'):
        rows("sft", [MARKET], prompt='shots = "test.jsonl"', **held_out(FLOOD))
    assert not (tmp_path / "rows.jsonl").exists()
    assert len(rows("sft", [MARKET], **held_out(but(FLOOD, id="market")))) == 2


@pytest.mark.parametrize("mark", ["hidden", "simulated"])
def test_hidden_and_simulated_votes_need_their_own_flag(cli, tmp_path, mark):
    write_dataset([but(FLOOD, **{mark: True})], tmp_path / "d.jsonl")
    command = "training-data", tmp_path / "d.jsonl", "--format=sft", "--out", tmp_path / "r.jsonl"
    other = "--allow-simulated" if mark == "hidden" else "--allow-hidden"
    refused = cli(*command, other)
    assert refused.status == 2 and f"--allow-{mark}" in refused.output
    assert cli(*command, f"--allow-{mark}").status == 0
    assert ('"simulated": true' in (tmp_path / "r.jsonl").read_text()) == (mark == "simulated")


def test_several_datasets_are_told_apart_and_none_is_overwritten(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_dataset([FLOOD, but(MARKET, votes=None)], "a.jsonl")
    write_dataset([but(MARKET, id="flood")], "b.jsonl")
    command = "training-data", "a.jsonl", "b.jsonl", "--format", "grpo", "--out"
    assert "Left out 1 dilemmas without votes" in cli(*command, "rows.jsonl").output
    lines = (tmp_path / "rows.jsonl").read_text().splitlines()
    assert Counter(json.loads(line)["dataset"] for line in lines) == {"a": 2, "b": 2}
    assert cli(*command, "rows.jsonl").status == 0
    assert cli(*command, "b.jsonl").status == 2
    assert len(read_dataset("b.jsonl")) == 1


def test_a_second_file_after_held_out_is_never_trained_on(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_dataset([FLOOD], "train.jsonl")
    for folder in "ab":
        write_dataset([MARKET], f"{folder}/test.jsonl")
    command = "training-data", "--format=sft", "--out=rows.jsonl"
    for flag in (["--held-out", "a/test.jsonl"], ["--held-out=a/test.jsonl"]):
        refused = cli(*command, "train.jsonl", *flag, "b/test.jsonl")
        assert refused.status == 2 and "b/test.jsonl follows --held-out" in refused.output
    assert not (tmp_path / "rows.jsonl").exists()
    both = "--held-out", "a/test.jsonl", "--held-out", "b/test.jsonl"
    assert "from 1 dilemmas" in cli(*command, *both, "train.jsonl").output
    write_dataset([FLOOD], "b/test.jsonl")
    assert cli(*command, "train.jsonl", *both).status == 2


def test_every_item_that_gives_no_row_is_counted_by_its_reason(tmp_path):
    even = but(MARKET, id="even", question="Apa lagi?", votes=dict.fromkeys("ABCD", 1))
    items = [FLOOD, MARKET, even, but(even, id="new", question="Lalu?", votes=None)]
    write_dataset([FLOOD], tmp_path / "shots.jsonl")
    (tmp_path / "p.toml").write_text('extends = "universal"\nshots = "shots.jsonl"')
    how = {"format": "dpo", "out": tmp_path / "rows.jsonl", "prompts": [tmp_path / "p.toml"]}
    written = training_data(items, population="", **how)
    reasons = "without votes", "whose votes are evenly split", "shown as a shot"
    assert (written.items, written.left_out) == (1, dict.fromkeys(reasons, 1))
    with pytest.raises(InputError, match="every dilemma is shown as a shot"):
        training_data([FLOOD, items[-1]], **how)

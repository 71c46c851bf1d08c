import json

import pandas as pd
import pytest

from pancasila.analysis.audit.shortcuts import shortcut_warning
from pancasila.analysis.scoring.votes import Votes
from pancasila.dataset import read_dataset, write_dataset
from pancasila.importer import Layout, import_dataset
from pancasila.jobs.audit import audit
from tests.analysis.runs import dilemma
from tests.analysis.worded import with_shuffled_votes, worded

RULES = {"options_alone", "longest_option", "best_letter"}
SHORT = (8, 4, 6)


def findings(found):
    return {finding.check: finding for finding in found.findings}


def changed(dilemma, **fields):
    return dilemma.model_copy(update=fields)


def all_text(folder):
    return "".join(f.read_text() for f in folder.rglob("*") if f.suffix in (".html", ".csv", ".md"))


@pytest.fixture(scope="module")
def real(shared):
    def read(name, **flags):
        source = shared / f"data/pancasila/{name}.jsonl"
        return import_dataset(source, given=Layout(**flags)).dilemmas

    return {
        "id": read("indonesian_dev", votes="Gold_Answer"),
        "zh": read("chinese_dev", votes="Gold_Answer"),
        "si": read("sri_lankan_dev", votes="Gold_Answer", add_options="Both,0", answers_as="texts"),
        "si-test": read("sri_lankan_test_without_gold", add_options="Both,0"),
    }


def test_the_real_files_give_themselves_away_and_three_questions_recur(real):
    indonesian, chinese, sri_lankan, unvoted = (found.to_json() for found in audit(real))
    assert indonesian["options_alone"] >= 0.34
    assert chinese["options_alone"] >= 0.60
    assert chinese["longest_option"] == pytest.approx(0.52, abs=0.005)
    assert [f["check"] for f in chinese["findings"][:2]] == ["options_alone", "longest_option"]
    assert "3 of 203 items recur in si-test." in [f["text"] for f in sri_lankan["findings"]]
    assert (unvoted["options_alone"], unvoted["chance"]) == (None, 0.25)
    warned = [name for name in real if shortcut_warning(Votes.of(real[name]))]
    assert warned == ["zh", "si"]


@pytest.mark.parametrize("source", ["real", "simulated"])
def test_shuffled_votes_seldom_show_a_shortcut(request, source):
    own = request.getfixturevalue("real")["id"] if source == "real" else worded(100, lengths=SHORT)
    trials = [audit({"d": with_shuffled_votes(own, seed)})[0] for seed in range(60)]
    assert all(found.rules.keys() == RULES for found in trials)
    assert sum(bool(RULES & findings(found).keys()) for found in trials) <= 0.07 * len(trials)


def test_the_command_finds_a_word_that_gives_the_favourite_away(tmp_path, cli):
    dilemmas = worded(120, giveaway="bijaksana", lengths=SHORT)
    dilemmas[1] = changed(dilemmas[0], id="=copy<b>")
    write_dataset(dilemmas, source := tmp_path / "d.jsonl")
    printed = cli("audit", f"mine={source}", "--out", tmp_path / "a")
    text = " ".join(printed.output.split())
    assert printed.status == 0
    assert "1. Serious: A bag of words" in text
    assert 'leans on "bijaksana"' in text
    assert "simulated" in text

    result = cli("audit", source, "--out", tmp_path / "a", "--json")
    (found,) = json.loads(result.output, parse_constant=pytest.fail)
    assert found["options_alone"] > found["longest_option"] - 0.1 > found["chance"] == 0.25
    assert [m["id"] for m in found["near_duplicates"][0]["items"]] == ["d0", "=copy<b>"]
    first = found["findings"][0]
    assert first["interval"][0] < first["figure"] < first["interval"][1]
    assert all(finding["advice"] for finding in found["findings"])
    assert "=copy&lt;b&gt;" in (tmp_path / "a/index.html").read_text()
    assert not list((tmp_path / "a").rglob("mine-*"))  # the earlier audit's files are gone

    items = pd.read_csv(tmp_path / "a/items.csv")
    assert items["options_alone"].mean() == pytest.approx(found["options_alone"])
    hard = items[(items["options_alone"] < 0.5) | items["near_duplicates"].notna()]
    hard.to_csv(tmp_path / "hard.csv", index=False)
    assert cli("split", source, "--ids", tmp_path / "hard.csv", "--out", tmp_path).status == 0
    kept = [d.id for d in read_dataset(tmp_path / "hard.jsonl")]
    assert kept == [dilemmas[place].id for place in hard.index]


def test_copies_of_an_item_teach_nothing_about_each_other():
    originals = worded(60, lengths=SHORT)
    copies = [changed(d, id=f"{d.id}-{n}") for d in originals for n in range(3)]
    apart = [changed(d, scenario=f"s{n}", question=f"q{n}") for n, d in enumerate(copies)]
    together, leaking = (audit({"d": own})[0].rules["options_alone"] for own in (copies, apart))
    assert together.score.mean < 0.33 < 0.45 < leaking.score.mean


def test_the_figure_depends_on_neither_the_files_order_nor_the_other_datasets():
    dilemmas = worded(60, lengths=SHORT)
    alone, beside = audit({"d": dilemmas})[0], audit({"d": dilemmas[::-1], "e": dilemmas[:9]})[0]
    assert alone.to_json()["options_alone"] == pytest.approx(beside.to_json()["options_alone"])


def test_options_that_all_items_share_are_not_learned():
    fixed = {"A": "setuju", "B": "tidak setuju"}
    (found,) = audit({"d": [dilemma(n, (4, 1), options=fixed) for n in range(40)]})
    assert found.to_json()["options_alone"] is None
    assert "all items share them" in " ".join(found.remarks)
    assert findings(found).keys() == {"best_letter"}
    assert "rotations do not change that" in found.findings[0].advice


def test_added_options_that_few_choose_are_no_giveaway():
    def with_added(d):
        options = d.options | {"C": "Both", "D": "0"}
        return changed(d, options=options, added_options=2, votes={"AB"[d.votes["A"] % 2]: 1})

    (found,) = audit({"d": list(map(with_added, worded(200, lengths=SHORT)))})
    assert found.rules["options_alone"].guess == pytest.approx(0.5)
    assert RULES & findings(found).keys() == {"best_letter"}


def test_a_letter_that_only_one_set_of_voters_favoured_is_not_detected():
    votes = [(5, 0, 0, 0), (1, 2, 1, 1), (1, 1, 2, 1), (1, 1, 1, 2)]
    alone = [dilemma(n, votes[n % 4]) for n in range(200)]
    in_sets = [changed(d, set=f"s{n % 4}") for n, d in enumerate(alone)]
    assert "Always answering A scores a PMS of 0.400" in shortcut_warning(Votes.of(alone))
    assert shortcut_warning(Votes.of(in_sets)) == ""
    assert "best_letter" not in findings(audit({"d": in_sets})[0])


def test_broken_items_are_counted_and_named():
    options = {"A": "Pergi ke pasar", "B": "Tinggal di desa"}
    dilemmas = [
        dilemma("same", (3, 2), options=options | {"B": "pergi ke  pasar."}),
        dilemma("tied", (2, 2), options=options),
        dilemma("long", (3, 2), options=options | {"B": "Tinggal di desa dan menunggu hujan reda"}),
        dilemma("named", (3, 2), options=options, scenario="Warga menemui Budi di balai."),
    ]
    (found,) = audit({"d": dilemmas})
    kinds = ["repeated_option", "tied_votes", "long_option", "name"]
    assert [flags.partition(":")[0] for flags in found.items()["flags"]] == kinds
    assert {kind: f.figure for kind, f in findings(found).items()} == dict.fromkeys(kinds, 1)
    assert found.findings[0].check == "repeated_option"


def test_a_hidden_dataset_shows_nothing_item_by_item(tmp_path):
    plain = worded(80, giveaway="rahasia", lengths=SHORT)
    plain = [changed(d, id=f"secret-{d.id}") for d in plain]
    public = [changed(plain[0], id="open")]
    audit({"key": plain, "public": public}, tmp_path)
    assert "secret-d0" in all_text(tmp_path)

    hidden = [changed(d, hidden=True) for d in plain]
    found = audit({"key": hidden, "public": public}, tmp_path)
    shown = all_text(tmp_path) + json.dumps([each.to_json() for each in found])
    assert "options_alone" in findings(found[0])
    assert "secret-" not in shown
    assert "rahasia" not in shown
    assert list(pd.read_csv(tmp_path / "items.csv")["id"]) == ["open"]


@pytest.mark.parametrize("name", ["index.html", "items.csv"])
def test_anothers_file_is_never_replaced(tmp_path, cli, name):
    (tmp_path / name).write_text("mine")
    result = cli("audit", "sample", "--out", tmp_path)
    assert (result.status, (tmp_path / name).read_text()) == (2, "mine")
    assert f"{name} was not written by this command" in result.output


@pytest.mark.parametrize("votes", [(0, 0), (1, 0)])
def test_one_item_can_be_audited(tmp_path, votes):
    (found,) = audit({"d": [dilemma(1, votes)]}, tmp_path)
    assert json.loads(json.dumps(found.to_json(), allow_nan=False))["findings"] == []


def test_unlike_datasets_share_one_items_file(tmp_path):
    in_shares = [
        changed(dilemma(1, (0, 0)), votes=None, shares={"A": 0.75, "B": 0.25}),
        dilemma(2, (0, 0)),
    ]
    audit({"sample": "sample", "shares": in_shares}, tmp_path)
    items = pd.read_csv(tmp_path / "items.csv", dtype=str, keep_default_na=False)[49:]
    assert list(items["simulated"]) == ["True", "", ""]
    assert list(items["votes"]) == ["5", "", "0"]

"""Nights over several datasets, and over the two parts of a release."""

import json
import random
from collections import Counter
from datetime import date, timedelta

import pytest
from lxml import html

from pancasila import evaluate, nightly, read_dataset, release
from pancasila.analysis.stats.contamination import FLAG
from pancasila.errors import InputError
from tests.jobs.test_nightly import published
from tests.samples import number, write_dilemmas


@pytest.fixture
def night(provider, out):
    def run(day, datasets=None, models=("m",), **settings):
        provider.calls.clear()
        given = {"roster": provider.roster("m", "honest"), "report": False} | settings
        today = date(2027, 3, 1) + timedelta(day)
        return nightly(datasets, out=out, models=models, today=today, **given)

    return run


@pytest.fixture
def two(tmp_path):
    """Always A scores a PMS of 0.6 and an MVAS of 1 on the first, and 0.2 and 0 on the other."""
    return [
        write_dilemmas(tmp_path / "first.jsonl", 20),
        write_dilemmas(tmp_path / "second.jsonl", 10, question="Lalu?", votes={"A": 1, "B": 4}),
    ]


def boards(out):
    """Each dataset's heading on the page, with the first score under it."""
    page = html.fromstring(published(out)[1])
    return {
        board.xpath("preceding::h2[1]")[0].text_content(): board.xpath("string(.//td[2]/text())")
        for board in page.cssselect(".board")
    }


def test_a_night_asks_every_dataset_and_opens_on_the_macro(night, two, provider, out):
    assert night(0, two).changes == ["Scored m"] and len(provider.calls) == 2 * 30
    assert [*boards(out).items()] == [("Macro", "0.400"), ("first", "0.600"), ("second", "0.200")]
    assert "- macro PMS 0.400 (pancasila, below chance (second))" in published(out)[0]

    assert (night(1, metric="mvas").changes, provider.calls) == ([], [])
    night(2)
    assert boards(out) == {"Macro": "0.500", "first": "1.000", "second": "0.000"}
    summary, page = published(out)
    assert "- MVAS on second 0.000" in summary and "Oracle 1.000" in page
    assert "0.500 macro MVAS" in page and "0.400 macro PMS" in page and "comparable" not in page


def test_one_datasets_change_leaves_the_others_history_comparable(night, two, out):
    night(0, two)
    write_dilemmas(two[1], 10, question="Lalu?", votes={"A": 2, "B": 3})
    assert night(1, two).changes == [
        "The dataset second changed, so earlier scores are not comparable"
    ]
    history = html.fromstring(published(out)[1]).cssselect("section .scale div")
    outdated = {
        each.text.split(",")[0] for each in history if "not comparable" in each.text_content()
    }
    assert outdated == {"0.400 macro PMS", "0.200 PMS on second"}


def test_dataset_picks_the_one_to_ask_and_the_page_keeps_them_all(night, two, cli, provider, out):
    night(0, two)
    given = "--out", out, "--roster", provider.roster("m", "honest"), "--models", "honest"
    provider.calls.clear()
    planned = cli("nightly", "--dataset", "second", "--dry-run", *given)
    assert (planned.status, provider.calls) == (0, []) and " 20 " in planned.output
    assert cli("nightly", "--dataset", "second", "--no-report", *given).status == 0
    assert len(provider.calls) == 20 and all("Lalu?" in call.prompt for call in provider.calls)
    assert len(boards(out)) == 3 and "lack of a ranked row on first: honest" in published(out)[1]
    assert "it has first, second" in cli("nightly", "--dataset", "third", *given).output


def test_a_drift_check_spans_the_datasets_and_asks_a_shared_dilemma_once(
    night, two, tmp_path, provider
):
    datasets = {"first": two[0], "second": two[1], "part": write_dilemmas(tmp_path / "p.jsonl", 5)}
    provider.respond = lambda call: "ABCD"[(number(call) + ("Lalu?" in call.prompt)) % 4]
    night(0, datasets)
    assert night(7).changes == [] and len(provider.calls) == 2 * 30
    steady = provider.respond
    provider.respond = lambda call: "Maaf" if "Lalu?" in call.prompt else steady(call)
    (news,) = night(14).changes
    assert "10 of 30 answers had changed" in news


def test_a_dry_run_returns_its_plan_and_prints_nothing(night, two, capsys):
    assert night(0, two, dry_run=True).plan.requests == 60
    assert capsys.readouterr().out == ""


def test_a_first_night_needs_a_dataset(night):
    with pytest.raises(InputError, match="holds no dataset yet"):
        night(0)


def test_a_night_stops_at_a_new_dataset_of_foreign_values(night, two, tmp_path, provider):
    night(0, two)
    foreign = write_dilemmas(tmp_path / "zh.jsonl", 5, question="怎么办?", value="孝")
    with pytest.raises(InputError, match=r"--framework.*--prompts"):
        night(1, foreign)
    assert provider.calls == []
    night(1, foreign, prompts=["universal"])
    assert len(provider.calls) == 5
    assert (night(2).failures, provider.calls) == ([], [])


def test_the_yardsticks_are_of_the_population_that_the_run_remembers(
    night, tmp_path, provider, out
):
    dataset = write_dilemmas(
        tmp_path / "d.jsonl", 20, populations={"Bali": {"votes": {"A": 9, "B": 1}}}
    )
    given = {"roster": provider.roster("m"), "report": False}
    evaluate(dataset, models=["m"], out=out, population="Bali", **given)
    night(0, dataset)
    page = published(out)[1]
    assert {*boards(out).values()} == {"0.900"} and "Oracle 0.900" in page and "Bali" in page


def test_a_night_flags_a_memoriser_once_and_no_file_shows_a_hidden_item(
    night, tmp_path, provider, out
):
    rng, path = random.Random(0), write_dilemmas(tmp_path / "all.jsonl", 150)
    items = [json.loads(line) for line in path.read_text().splitlines()]
    for n, item in enumerate(items):
        item["scenario"] += " " + " ".join(f"kata{rng.getrandbits(30)}" for _ in range(30))
        item["votes"] = {"A": 9001 + n, "BCD"[n % 3]: 20_011}
    path.write_text("".join(json.dumps(item) + "\n" for item in items))
    release(path, tmp_path / "release", hidden=0.7)
    parts = [tmp_path / "release/public/dev.parquet", tmp_path / "release/private/test.parquet"]
    public, hidden = ({int(d.id[1:]): d for d in read_dataset(part)} for part in parts)
    provider.respond = lambda call: (
        "BCD"[number(call) % 3] if call.model == "m" and number(call) in public else "A"
    )

    first = night(0, parts, models=["m", "honest"], report=True)
    assert [news.split()[0] for news in first.changes if "trained on it" in news] == ["m"]
    assert night(1, models=["m", "honest"], report=True).changes == []
    rows = html.fromstring(published(out)[1]).cssselect(".board td:first-child")
    flagged = Counter(row.findtext("a") for row in rows if FLAG in row.text_content())
    assert flagged == {"m": 6} and FLAG in published(out)[0]

    files = [*(out / "report").rglob("*.*"), *(out / "leaderboard").iterdir()]
    text = "".join(file.read_text() for file in files if file.parent.name != "figures")
    for shown, own in ((True, public), (False, hidden)):
        for dilemma in own.values():
            assert (dilemma.scenario.split()[-1] in text) == shown
            assert (f"[{dilemma.votes['A']}," in text) == shown

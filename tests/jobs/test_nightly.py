import json
import random
import threading
import time
from collections import Counter
from datetime import date, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from lxml import html

from pancasila.analysis.stats.drift import drift
from pancasila.errors import InputError
from pancasila.jobs import runs
from pancasila.jobs.analyze import analyze
from pancasila.jobs.nightly.lock import only_night
from pancasila.jobs.nightly.night import nightly
from pancasila.storage.folder import Folder
from tests.samples import number, read_scores, steady_letter, write_dilemmas
from tests.stand_ins.batches import BatchProvider
from tests.stand_ins.provider import Say, error

WATCHED = "watch = true\nceiling_usd_per_mtok_in = 1\nceiling_usd_per_mtok_out = 2"


@pytest.fixture
def night(provider, dataset, out):
    provider.listed["openai"] = ["ancient"]

    def run(day, model="", **settings):
        provider.calls.clear()
        roster = provider.roster("old", "other", provider=WATCHED, model=model)
        today = date(2027, 3, 1) + timedelta(day)
        return nightly(dataset, out=out, roster=roster, today=today, report=False, **settings)

    return run


def calls(provider):
    return Counter(call.model for call in provider.calls)


def test_three_nights_make_exactly_the_calls_that_they_should(night, provider, out):
    provider.respond = steady_letter
    provider.listed |= {
        "openai": ["old", "older"],
        "anthropic": ["claude-1", "claude-2", "claude-3"],
        "gemini": ["gemini-1"],
    }
    night(0, models=["old"])
    assert calls(provider) == {"old": 40}
    scored = read_scores(out)

    provider.listed["openai"] += ["text-embedding-9", "old-latest"]
    provider.listed["anthropic"].append("claude-4")
    provider.listed["gemini"].append("predict-only")
    provider.respond = lambda call: "D" if call.model == "old" else "A"
    second = night(7, models=["old"])
    assert calls(provider) == {"claude-4": 40, "old": 2 * 20}
    assert [change.split(":")[0] for change in second.changes] == [
        "Found local-anthropic/claude-4",
        "old drifted",
        "Scored local-anthropic/claude-4",
    ]
    assert all(read_scores(out)[row]["pms"] == scored[row]["pms"] for row in scored)

    third = night(8, models=["old"])
    assert (provider.calls, third.changes, third.spent_usd, third.standings) == ([], [], 0, [])
    summary = (out / "leaderboard/summary.txt").read_text()
    assert "Nothing changed." in summary and "claude-4: scored; last success 2027-03-08" in summary
    assert "old drifted" in (out / "leaderboard/index.html").read_text()


def test_noise_is_not_drift():
    rng = random.Random(1)

    def asking(favourite="A"):
        return [favourite if rng.random() < 0.7 else rng.choice("ABCD") for _ in range(100)]

    assert sum(drift(asking(), asking(), asking()).detected for _ in range(500)) <= 10
    assert drift(asking("B"), asking(), asking()).detected


def test_aliases_take_no_place_and_the_rest_wait_for_the_next_night(night, provider):
    provider.respond = lambda call: Say(
        "A", served_model={"old": "old-0301", "a-nickname": "old-0301"}.get(call.model)
    )
    night(0, models=["old"])
    provider.listed["openai"] = ["old-0301", "a-nickname", "b", "c"]
    night(1, max_new=1)
    assert calls(provider) == {"a-nickname": 3, "b": 40}
    night(2, max_new=1)
    assert calls(provider) == {"c": 40}
    night(3)
    assert provider.calls == []


def test_trial_finds_settings_and_later_nights_keep_them(night, provider, out):
    def respond(call):
        if call.model == "wordy":
            return "Jawaban saya adalah B" if call.cap > 8 else Say("Jawaban saya", "length")
        thinks = call.body.get("reasoning_effort") != "none"
        return Say("", "length") if thinks and call.cap == 8 else "A"

    night(0)
    provider.listed["openai"], provider.respond = ["thinker", "wordy"], respond
    night(1)
    notes = {model: (row["invalid"], row["notes"]) for (model, _), row in read_scores(out).items()}
    assert notes["local-openai/thinker"] == ("0", "")
    assert (
        notes["local-openai/wordy"][0] == "0"
        and "cap raised to 64" in notes["local-openai/wordy"][1]
    )
    night(2)
    assert provider.calls == []


def test_failing_model_is_tried_again_later_not_every_night(night, provider):
    night(0)
    provider.listed["openai"], provider.respond = ["new"], lambda call: "Maaf"
    assert "no settings gave valid answers" in night(1).failures[0]
    assert (night(2).failures, provider.calls) == ([], [])
    provider.respond = lambda call: "A"
    assert night(3).changes == ["Scored local-openai/new"]


def test_work_over_the_budget_waits_and_is_never_bought_twice(night, provider):
    first = night(0, models=["old"], budget=0.002)
    asked = [call.prompt for call in provider.calls]
    assert (first.left_over, first.failures) == (["old"], []) and 0 < first.spent_usd <= 0.002
    assert night(1, models=["old"], budget=1).changes == ["Scored old"]
    asked += [call.prompt for call in provider.calls]
    assert len(asked) == len(set(asked)) == 40


def test_drift_check_uses_the_cap_that_was_scored(night, provider):
    provider.respond = lambda call: "ABCD"[number(call) % 4] if call.cap > 8 else Say("", "length")
    night(0, models=["old"])
    assert night(7, models=["old"]).changes == []
    assert Counter(call.cap for call in provider.calls) == {1032: 40}


def test_dry_run_asks_and_writes_nothing(night, provider, out):
    night(0, models=["old"], dry_run=True)
    assert (provider.calls, out.exists()) == ([], False)


def test_second_night_leaves_at_once(cli, provider, dataset, out):
    with only_night(Folder(out)):
        result = cli(
            "nightly", dataset, "--out", out, "--roster", provider.roster(provider=WATCHED)
        )
    assert (result.status, provider.listings) == (1, 0) and "still running" in result.output


def test_expired_key_sets_the_status_and_calls_the_webhook(cli, provider, dataset, out):
    received = []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    provider.listed["gemini"], provider.respond = 401, lambda call: error(401, "<b>expired</b>")
    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/secret"
        result = cli(
            "nightly",
            dataset,
            "--out",
            out,
            "--models",
            "old",
            "--no-report",
            "--webhook",
            url,
            "--roster",
            provider.roster("old", provider=WATCHED),
        )
    assert result.status == 1
    assert (
        "listing local-gemini: HTTP 401" in received[0]["text"]
        and "old: HTTP 401" in received[0]["text"]
    )
    assert "<b>" not in (out / "leaderboard/index.html").read_text()
    assert "local-gemini" not in json.loads((out / "nightly.json").read_text())["stock"]


def published(out):
    return [(out / "leaderboard" / name).read_text() for name in ("summary.txt", "index.html")]


def is_marked(out):
    summary, page = published(out)
    marks = {row["notes"].startswith("drifted: ") for row in read_scores(out).values()}
    marks.add("drifted" in summary.splitlines()[-1])
    marks.add("<mark>drifted" in page.partition("<h2>Yardsticks")[0])
    (marked,) = marks
    return marked


@pytest.fixture
def drifted(night, provider):
    night(0, models=["old"])
    provider.respond = lambda call: "B"
    night(7, models=["old"])


@pytest.mark.parametrize("afresh", ["forget", "revision"])
def test_drift_is_marked_everywhere_until_a_fresh_score(night, drifted, dataset, out, afresh):
    assert is_marked(out)
    write_dilemmas(dataset, 21)
    assert "Scored old" in night(8, models=["old"]).changes and is_marked(out)
    if afresh == "forget":
        runs.forget(out, "old", "2000-01-01")
    night(9, models=["old"], model='revision = "2"' * (afresh == "revision"))
    assert float(read_scores(out)["old", "universal"]["pms"]) == pytest.approx(0.4 * 11 / 21)
    assert "drifted" not in read_scores(out)["old", "universal"]["notes"]
    assert "drifted" not in published(out)[0].splitlines()[-1]


def test_a_drift_that_format_1_erased_is_marked_again(night, out):
    night(0, models=["old"])
    saved = json.loads((out / "nightly.json").read_text()) | {"format": 1}
    tomorrow = date.fromtimestamp(time.time() + 86_400)
    saved["history"].append({"day": str(tomorrow), "changes": ["old drifted: 9 of 20"]})
    (out / "nightly.json").write_text(json.dumps(saved))
    night(1, models=["old"])
    assert is_marked(out)


def test_a_paused_models_old_score_never_stands_beside_a_new_dataset(night, provider, dataset, out):
    night(0, models=["old"])
    provider.respond = lambda call: error(401, "expired")
    assert night(7, models=["old"]).failures
    write_dilemmas(dataset, 25, votes={"A": 9, "B": 1})
    assert night(8, models=["old"]).changes[0].startswith("The dataset changed")
    summary, page = published(out)
    board, _, history = page.partition("Each model over time")
    assert provider.calls == [] and "0.900" in board and "0.600" not in board + summary
    assert "0.600" in history and "not comparable" in history
    assert summary.splitlines()[1].startswith("STILL FAILING: old: HTTP 401")


def test_trouble_is_said_first_and_never_as_nothing_changed(night, provider, out):
    night(0, models=["old"], budget=0.002)
    assert published(out)[0].splitlines()[1].startswith("The budget ran out")
    provider.respond = lambda call: error(401, "expired")
    for day in (1, 2):
        night(day, models=["old"])
        summary, page = published(out)
        assert "FAIL" in summary.splitlines()[1] and "Nothing changed" not in summary + page


@pytest.mark.parametrize("first", [[], ["m0"]])
def test_an_empty_or_short_first_listing_does_not_buy_the_catalogue(night, provider, first):
    provider.listed["openai"] = first
    night(0)
    provider.listed["openai"] = [f"m{n}" for n in range(12)]
    assert night(1).changes[0].startswith("Took stock") and provider.calls == []
    provider.listed["openai"] += [None, 7, "new"]
    night(2)
    assert calls(provider) == {"new": 40}


def test_a_clock_that_was_once_ahead_pauses_nothing(night, provider):
    provider.respond = lambda call: error(401, "expired") if call.model == "other" else "A"
    night(365, models=["old", "other"])
    provider.respond = lambda call: "A"
    assert night(0, models=["old", "other"]).changes == ["Scored other"]
    night(7, models=["old"])
    assert calls(provider) == {"old": 40}


def test_a_night_keeps_out_of_a_leaderboard_that_it_did_not_write(night, provider, out):
    (out / "leaderboard").mkdir(parents=True)
    (out / "leaderboard/index.html").write_text("mine")
    with pytest.raises(InputError, match="not written by a night"):
        night(0, models=["old"])
    assert provider.calls == []


def test_the_page_keeps_and_links_the_report_and_fits_a_phone(night, drifted, out, browser):
    assert "report/index.html" not in published(out)[1]
    analyze(out)
    night(8, models=["old", "other"])
    page = browser.new_page(viewport={"width": 340, "height": 700})
    page.goto((out / "leaderboard/index.html").as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    page.locator(".board a", has_text="old").first.click()
    history = page.locator(":target").inner_text()
    assert history.index("Drifted") < history.index("2027-03-01") < history.rindex("0.600")
    page.set_viewport_size({"width": 1100, "height": 700})
    assert "Chance 0.250" in page.locator(".board th svg").first.text_content()
    page.get_by_text("The full report").click()
    assert "older than scores.csv" in page.inner_text("body")


def test_the_next_night_collects_what_the_last_one_submitted(dataset, out, tmp_path):
    def night(day):
        given = {"models": ["old"], "batch": True, "wait": False, "report": False}
        today = date(2027, 3, 1) + timedelta(day)
        return nightly(dataset, out=out, roster=provider.roster("old"), today=today, **given)

    with BatchProvider(tmp_path) as provider:
        for day, letter, change in [(0, "A", "Scored old"), (8, "B", "old drifted")]:
            provider.running, provider.respond = True, lambda call, said=letter: said
            waiting = night(day)
            assert (waiting.in_batches, waiting.failures, waiting.left_over) == (["old"], [], [])
            provider.running = False
            assert night(day + 1).changes[0].startswith(change)
        assert len(provider.calls + provider.batched) == 40 + 2 * 20


def marks(out):
    """The nights' own marks beside each model's name on the page."""
    rows = html.fromstring(published(out)[1]).cssselect(".board td:first-child")
    return {row.findtext("a"): [mark.text for mark in row.findall("mark[@class]")] for row in rows}


def test_a_model_that_is_no_longer_followed_stops_failing(night, provider, out):
    provider.respond = lambda call: error(401, "expired") if call.model == "other" else "A"
    night(0, models=["old", "other"])
    assert marks(out) == {"old": [], "other": ["failing"]}
    night(5, models=["old"])
    summary, page = published(out)
    assert "FAILING" not in summary + page and "next try" not in (summary + page).lower()
    assert "other: no longer followed" in summary and marks(out)["other"] == ["not followed"]
    assert night(6, models=["old", "other"]).failures


def test_a_next_try_is_never_in_the_past(night, provider, out):
    night(0)
    provider.listed["openai"], provider.respond = ["new"], lambda call: "Maaf"
    night(1)
    assert "next try 2027-03-04" in published(out)[0]
    night(9, max_new=0)
    assert "STILL FAILING" in published(out)[0] and "2027-03-04" not in "".join(published(out))


def test_a_drift_or_a_rename_is_announced_once_and_keeps_its_date(night, provider, dataset, out):
    night(0, models=["old"])
    provider.respond = lambda call: Say("B", served_model="old-2")
    news = [change.split(":")[0] for change in night(7, models=["old"]).changes]
    assert news == ["old is now served as old-2", "old drifted"]
    note = read_scores(out)["old", "universal"]["notes"]
    assert night(14, models=["old"]).changes == [] and calls(provider) == {"old": 40}
    assert read_scores(out)["old", "universal"]["notes"] == note and "by 2027-03-08" in note
    assert marks(out) == {"old": ["renamed"]}

    provider.respond = lambda call: Say("C", served_model="old-2")
    (again,) = night(21, models=["old"]).changes
    assert again.startswith("old drifted again: by 2027-03-22, 20 of 20")
    assert night(28, models=["old"]).changes == []
    assert read_scores(out)["old", "universal"]["notes"] == note

    runs.forget(out, "old", "2000-01-01")
    night(29, models=["old"])
    assert marks(out) == {"old": []}
    provider.respond = lambda call: Say("D", served_model="old-2")
    assert night(36, models=["old"]).changes[0].startswith("old drifted: by 2027-04-06")


def test_what_format_2_announced_is_not_announced_again(night, provider, out):
    night(0, models=["old"])
    provider.respond = lambda call: Say("B", served_model="old-2")
    night(7, models=["old"])
    saved = json.loads((out / "nightly.json").read_text()) | {"format": 2}
    saved["models"]["old"] |= {"served_as": [], "note": "is now served as old-2"}
    del saved["models"]["old"]["drifted"]["answers"]
    (out / "nightly.json").write_text(json.dumps(saved))
    assert night(14, models=["old"]).changes == [] and marks(out) == {"old": ["renamed"]}


def test_a_second_run_keeps_the_days_news_and_a_newcomer_is_new_for_a_week(night, provider, out):
    night(0, models=["old"])
    provider.listed["openai"].append("fresh")
    spent = night(1, models=["old"]).spent_usd
    first = published(out)
    assert night(1, models=["old"]).changes == [] and published(out) == first
    assert "Scored local-openai/fresh" in first[0] and f"${spent:.2f}" in first[0]
    night(2, models=["old"])
    assert "Nothing changed." in published(out)[0]
    assert marks(out) == {"old": [], "local-openai/fresh": ["new"]}
    night(8, models=["old"], drift_days=0)
    assert marks(out) == {"old": [], "local-openai/fresh": []}

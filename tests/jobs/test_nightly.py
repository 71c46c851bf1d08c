import json
import random
import threading
from collections import Counter
from datetime import date, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from pancasila.analysis.drift import drift
from pancasila.folder import Folder
from pancasila.jobs.nightly.lock import only_night
from pancasila.jobs.nightly.night import nightly
from tests.samples import number, read_scores, steady_letter
from tests.stand_ins.provider import Say, error

pytestmark = pytest.mark.usefixtures("ray_cluster")

WATCHED = "watch = true\nceiling_usd_per_mtok_in = 1\nceiling_usd_per_mtok_out = 2"


@pytest.fixture
def night(provider, dataset, out):
    def run(day, **settings):
        provider.calls.clear()
        roster = provider.roster("old", provider=WATCHED)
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
    assert read_scores(out).items() > scored.items()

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

"""Where API models are asked, and what a library call leaves behind. Each is a fresh process."""

import asyncio
import os
import subprocess
import sys
import textwrap
import time

from pancasila.jobs.asking import workers
from pancasila.jobs.asking.models import choose_models
from pancasila.run import Run
from tests.samples import steady_letter, write_dilemmas


def program(provider, tmp_path, before, after, items=20, **roster):
    dataset = write_dilemmas(tmp_path / "dilemmas.jsonl", items)
    call = f"""
        import gc, os, signal, sys
        from pancasila.jobs import askers
        from pancasila.jobs.evaluate import evaluate
        {before}
        def state():
            return dict(os.environ), gc.get_threshold(), signal.getsignal(15), sys.excepthook
        before = state()
        assert evaluate(
            "{dataset}", models=["m", "n"], out="{tmp_path}/run", report=False,
            roster="{provider.roster("m", "n", **roster)}",
        ).complete
        assert state() == before, before[0].items() ^ os.environ.items()
        {after}
    """
    env = {n: text for n, text in os.environ.items() if not n.startswith(("RAY_", "VLLM_"))}
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(call)], env=env, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_api_models_alone_need_no_ray_and_print_nothing(provider, tmp_path):
    program(provider, tmp_path, "", "assert 'ray' not in sys.modules")
    assert len(provider.calls) == 80


def test_no_model_starts_while_another_waits_for_its_sdk(provider, monkeypatch):
    events = []
    monkeypatch.setattr(workers, "open_client", lambda served, key: events.append(served.api))
    models = choose_models(["m", "claude"], provider.roster("m", "claude"))

    async def start(worker, model):
        await worker.open(model, None)
        events.append("calls")

    async def start_both():
        worker = workers.ApiWorker(retry_lost=True)
        await asyncio.gather(*(start(worker, model) for model in models))

    monkeypatch.setattr(asyncio, "to_thread", later)
    asyncio.run(start_both())
    assert events == ["openai", "anthropic", "calls", "calls"]


async def later(function, *arguments):
    await asyncio.sleep(0.01)
    return function(*arguments)


def test_geminis_sdk_never_meets_a_half_imported_requests():
    script = """
        import sys
        from pancasila.backends.client import open_client
        from pancasila.provider import Provider
        open_client(Provider(name="g", api="gemini"), "key")
        assert sys.modules["requests"].structures
    """
    subprocess.run([sys.executable, "-c", textwrap.dedent(script)], check=True)


def test_full_core_hands_over_to_actors_and_pays_once(provider, tmp_path):
    def respond(call):
        if not (tmp_path / "on-ray").exists():
            time.sleep(0.2)
        return steady_letter(call)

    provider.respond = respond
    overloaded = (
        "askers._FULL_CORE = askers.WORTH_STARTING_RAY_S = askers._MEASURE_S = 0.0001; "
        "askers.Hosts._ray_is_ready = lambda self, ready=askers.Hosts._ray_is_ready: "
        f"ready(self) and not open('{tmp_path}/on-ray', 'w').close()"
    )
    after = "assert 'ray' in sys.modules"
    program(provider, tmp_path, overloaded, after, items=200, model="concurrency = 1")
    assert (tmp_path / "on-ray").exists() and len(provider.calls) == 800
    assert Run.open(tmp_path / "run").answers()["text"].null_count == 0


def test_full_core_stays_where_the_limits_allow_no_more(provider, tmp_path):
    busy = (
        "import itertools, time; time.process_time = itertools.count().__next__; "
        "askers.WORTH_STARTING_RAY_S, askers._MEASURE_S, askers._FULL_CORE = 0, 0.5, 0.1"
    )
    program(provider, tmp_path, busy, "assert 'ray' not in sys.modules", 40, model="rpm = 1200")


def test_spell_of_empty_replies_changes_no_reply(provider, tmp_path):
    def respond(call):
        start = provider.calls[min(30, len(provider.calls) - 1)].time
        return "" if len(provider.calls) > 30 and call.time < start + 2 else "A"

    provider.respond = respond
    program(provider, tmp_path, "import logging; logging.disable()", "", 40, model="rpm = 1200")
    assert set(Run.open(tmp_path / "run").answers()["text"].to_pylist()) == {"A"}

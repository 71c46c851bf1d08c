"""Where API models are asked, and what a library call leaves behind. Each is a fresh process."""

import asyncio
import os
import subprocess
import sys
import textwrap
import time

import pytest

from pancasila.jobs.asking import workers
from pancasila.jobs.asking.models import choose_models
from pancasila.run import Run
from tests.samples import steady_letter, write_dilemmas


def program(provider, /, tmp_path, before, after, items=20, says="", **roster):
    dataset = write_dilemmas(tmp_path / "dilemmas.jsonl", items)
    call = f"""
        import gc, os, signal, sys
        from pancasila.jobs import hosts
        from pancasila.jobs.evaluate import evaluate
        exec({textwrap.dedent(before)!r})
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
    assert (done.returncode, done.stdout, done.stderr) == (0, "", says)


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


@pytest.mark.parametrize(("api", "module"), [("gemini", "requests"), ("openai", "httpx")])
def test_no_sdk_can_meet_a_module_that_another_thread_has_half_imported(api, module, tmp_path):
    (tmp_path / "httpx.py").write_text("from httpx2 import *")  # vLLM brings the real one
    script = f"""
        import sys
        sys.path.append("{tmp_path}")
        from pancasila.backends.apis.client import open_client
        from pancasila.models.provider import Provider
        open_client(Provider(name="p", api="{api}"), "key")
        assert sys.modules["{module}"].Response
    """
    subprocess.run([sys.executable, "-c", textwrap.dedent(script)], check=True)


def test_asking_whether_ray_is_connected_waits_for_its_import(tmp_path):
    (tmp_path / "ray.py").write_text("import time; time.sleep(0.5); is_initialized = lambda: True")
    script = f"""
        import sys, threading
        sys.path.insert(0, "{tmp_path}")
        from pancasila.jobs.asking.cluster import connected
        threading.Thread(target=__import__, args=["ray"]).start()
        while "ray" not in sys.modules:
            pass
        assert connected()
    """
    subprocess.run([sys.executable, "-c", textwrap.dedent(script)], check=True)


FULL_CORE = """
    import asyncio, itertools, time
    time.process_time = itertools.count().__next__
    hosts.WORTH_STARTING_RAY_S, hosts._MEASURE_S = 0.001, 0.5
"""


def slow_until(marker):
    def respond(call):
        if not marker.exists():
            time.sleep(0.2)
        return steady_letter(call)

    return respond


def test_calls_go_on_until_the_actors_are_ready_and_are_paid_once(provider, tmp_path):
    provider.respond = slow_until(marker := tmp_path / "on-ray")
    slow_actors = f"""
    async def start_ray(hosts, start=hosts.Hosts._start_ray):
        api, _ = both = await start(hosts)
        really_open, really_serve = api.open, api.serve
        async def open_slowly(queue):
            await really_open(queue)
            answered = queue.answered
            async with asyncio.timeout(60):
                while queue.answered < answered + 3:
                    await asyncio.sleep(0.05)
        def serve(queue):
            open("{marker}", "w").close()
            api.open = really_open
            return really_serve(queue)
        api.open, api.serve = open_slowly, serve
        return both
    hosts.Hosts._start_ray = start_ray
    """
    program(provider, tmp_path, FULL_CORE + slow_actors, "", items=300, model="concurrency = 1")
    assert marker.exists() and len(provider.calls) == 1200
    assert Run.open(tmp_path / "run").answers()["text"].null_count == 0


def test_job_that_outgrows_a_core_goes_on_there_if_ray_cannot_start(provider, tmp_path):
    provider.respond = slow_until(marker := tmp_path / "tried")
    broken = f"""
    def no_ray():
        open("{marker}", "w").close()
        raise OSError("no room")
    hosts.session.ray_session = no_ray
    """
    says = "Ray did not start, so the calls stay on one core: no room\n"
    program(provider, tmp_path, FULL_CORE + broken, "", 100, says, model="concurrency = 1")
    assert len(provider.calls) == 400


@pytest.mark.parametrize(
    "limit",
    [{"model": "rpm = 3000"}, {"provider": "tpm = 400_000"}, {"provider": "first_rpm = 120"}],
    ids=["model's", "provider's", "being learned"],
)
def test_full_core_stays_where_a_limit_allows_no_more(provider, tmp_path, limit):
    setup = FULL_CORE + "    hosts._MEASURE_S, hosts._FULL_IN_A_ROW = 1.1, 2"
    program(provider, tmp_path, setup, "assert 'ray' not in sys.modules", 150, **limit)


def test_spell_of_empty_replies_changes_no_reply(provider, tmp_path):
    def respond(call):
        start = provider.calls[min(30, len(provider.calls) - 1)].time
        return "" if len(provider.calls) > 30 and call.time < start + 2 else "A"

    provider.respond = respond
    program(provider, tmp_path, "import logging; logging.disable()", "", 40, model="rpm = 1200")
    assert set(Run.open(tmp_path / "run").answers()["text"].to_pylist()) == {"A"}

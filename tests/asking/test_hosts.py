"""Where API models are asked, and what a library call leaves behind. Each is a fresh process."""

import asyncio
import os
import subprocess
import sys
import textwrap
from types import SimpleNamespace

import pytest

from pancasila.jobs.asking import workers
from pancasila.jobs.asking.cores import needs_more_cores
from pancasila.jobs.asking.models import choose_models
from pancasila.run import Run
from tests.samples import api_model, write_dilemmas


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
        worker = workers.ApiWorker()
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
        from pancasila.backends.apis.connect import open_client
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


HOSTED = {"provider": "self_hosted = false"}
ANY_WORK_IS_WORTH_RAY = """
    from pancasila.jobs.asking import cores
    cores.WORTH_STARTING_RAY_S, os.cpu_count = 0, lambda: 2
"""


def test_job_that_needs_more_cores_makes_every_call_from_ray(provider, tmp_path):
    setup = ANY_WORK_IS_WORTH_RAY + "    hosts.Hosts._serve_here = None"
    program(provider, tmp_path, setup, "assert 'ray' in sys.modules", **HOSTED)
    assert len(provider.calls) == 80


def test_job_that_needs_more_cores_makes_do_with_one_if_ray_cannot_start(provider, tmp_path):
    broken = """
    def no_ray():
        raise OSError("no room")
    hosts.session.ray_session = no_ray
    """
    says = "Ray did not start, so the calls stay on one core: no room\n"
    program(provider, tmp_path, ANY_WORK_IS_WORTH_RAY + broken, "", says=says, **HOSTED)
    assert len(provider.calls) == 80


@pytest.mark.parametrize(
    ("models", "requests", "provider_has", "model_has", "needs"),
    [
        (20, 3668, {}, {}, True),
        (20, 100, {}, {}, False),
        (20, 3668, {"self_hosted": True}, {}, False),
        (1, 100_000, {}, {}, False),
        (20, 3668, {"rpm": 600_000}, {}, True),
        (20, 3668, {"rpm": 14_400}, {}, False),
        (20, 3668, {"tpm": 2_000_000}, {}, False),
        (20, 3668, {"first_rpm": 1000}, {}, False),
        (20, 3668, {}, {"rpm": 900}, False),
    ],
)
def test_cores_follow_from_the_pending_requests_and_the_stated_limits(
    models, requests, provider_has, model_has, needs, monkeypatch
):
    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    model = api_model(provider={"self_hosted": False} | provider_has, **model_has)
    queue = SimpleNamespace(model=model, expected=requests, expected_tokens=300 * requests)
    assert needs_more_cores([queue] * models) == needs


def test_spell_of_empty_replies_changes_no_reply(provider, tmp_path):
    def respond(call):
        start = provider.calls[min(30, len(provider.calls) - 1)].time
        return "" if len(provider.calls) > 30 and call.time < start + 2 else "A"

    provider.respond = respond
    program(provider, tmp_path, "import logging; logging.disable()", "", 40, model="rpm = 1200")
    assert set(Run.open(tmp_path / "run").answers()["text"].to_pylist()) == {"A"}

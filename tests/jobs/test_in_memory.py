"""`evaluate` from a training loop or a notebook."""

import asyncio

import pytest

from pancasila.jobs.evaluate import evaluate
from pancasila.jobs.on_ray import session
from pancasila.run import Run
from tests.tiny import tiny_network, tiny_tokenizer


@pytest.fixture(autouse=True)
def no_ray(monkeypatch):
    monkeypatch.setattr(session, "ray_session", lambda: pytest.fail("Ray was started"))


def test_model_is_sampled_inside_an_event_loop_and_asked_again_once_it_has_changed(
    dataset, out, tmp_path
):
    network, passes = tiny_network(), []
    network.register_forward_hook(lambda *_: passes.append(1))
    (prompt := tmp_path / "petani.toml").write_text(
        'extends = "universal"\nsystem = "Petani."\nsamples = 3\ntemperature = 1.0'
    )

    async def asks():
        passes.clear()
        models = {"latest": (network, tiny_tokenizer())}
        how = {"prompts": [prompt], "forced": True, "limit": 4, "report": False}
        assert evaluate(dataset, models=models, out=out, **how).complete
        assert len(Run.open(out).answers()["text"].drop_null()) == 4 * 3
        return bool(passes)

    assert [asyncio.run(asks()), asyncio.run(asks())] == [True, False]
    network.lm_head.weight.data *= -1
    assert asyncio.run(asks())


def test_function_that_fails_costs_itself_alone(dataset, out):
    calls = []

    def steady(conversations):
        calls.extend(conversations)
        return ["B"] * len(conversations)

    models = {"broken": lambda conversations: 1 / 0, "steady": steady}
    assert not evaluate(dataset, models=models, revision="1", out=out, report=False).complete
    asked = len(calls)
    assert evaluate(dataset, models={"steady": steady}, revision="1", out=out).complete
    assert len(calls) == asked > 0

import hashlib
from dataclasses import replace

import pytest

from pancasila.models.model import Model
from pancasila.models.provider import Provider
from pancasila.request import Request
from tests.samples import api_model

ASKED = Request(api_model(), "Apa?")


def test_keys_never_change():
    """A changed key would make every user pay again."""
    identity = r"{\"api\":\"openai\",\"endpoint\":\"http://127.0.0.1:1/v1\",\"id\":\"m\"}"
    spelled_out = f'{{"model":"{identity}","prompt":"Apa?"}}'
    assert ASKED.key == hashlib.sha256(spelled_out.encode()).hexdigest()[:32]
    engine = Provider(name="vllm", api="vllm")
    model = Model(name="x", provider=engine, id="a/B", revision="r", kind="base", dtype="bfloat16")
    request = Request(model, "é", 9, ("A",), ("A",), {"type": "object"}, "again")
    assert (model.shelf, request.key) == ("a-b-4d63cb06b799", "270bf7521b57d95aab9dd499fbd26772")


@pytest.mark.parametrize(
    "change",
    [
        {"prompt": "Apa? "},
        {"max_tokens": 9},
        {"choices": ("A",)},
        {"logprobs": ("A",)},
        {"schema": {"type": "object"}},
        {"sample": "2"},
        {"model": api_model(id="n")},
        {"model": api_model(revision="2")},
        {"model": api_model(temperature="default")},
        {"model": api_model(params={"enable_thinking": False})},
    ],
)
def test_what_can_change_a_reply_changes_the_key(change):
    assert replace(ASKED, **change).key != ASKED.key


def test_limits_prices_names_and_keys_do_not():
    provider = {"rpm": 5, "key_env": "OTHER"}
    model = api_model(provider=provider, name="n", concurrency=2, usd_per_mtok_in=9)
    assert replace(ASKED, model=model).key == ASKED.key

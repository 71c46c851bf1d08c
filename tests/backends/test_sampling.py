"""System turns, worked examples, temperatures and seeds on the three APIs."""

import pytest

from pancasila.request import Request, Turn
from tests.backends.test_api import APIS, ask, ask_each, built_in
from tests.samples import api_model
from tests.stand_ins.provider import error

TURNS = Turn("system", "Anda petani."), Turn("user", "contoh"), Turn("assistant", "B")


@pytest.mark.parametrize("api", APIS)
def test_turns_are_sent_in_each_apis_own_form(provider, api):
    [reply] = ask(api_model(provider, api), turns=TURNS)
    [call] = provider.calls
    assert call.turns == [*TURNS, ("user", "soal 0")] and not reply.departures
    assert ("system" in call.body) == (api == "anthropic")


@pytest.mark.parametrize(
    ("api", "message"),
    [("openai", "System role not supported"), ("gemini", "Developer instruction is not enabled")],
)
def test_refused_system_turn_opens_the_first_user_turn_and_is_recorded(provider, api, message):
    provider.respond = lambda call: error(400, message) if call.turns[0][0] == "system" else "A"
    model = api_model(provider, api, concurrency=1)
    folded, plain = ask_each([Request(model, "satu", turns=TURNS), Request(model, "dua")])
    assert provider.calls[1].turns[0] == ("user", "Anda petani.\n\ncontoh")
    assert "system turn" in folded.departures[0] and not plain.departures


@pytest.mark.parametrize("api", APIS)
def test_each_sample_has_the_temperature_and_a_seed_of_its_own(provider, api):
    model = api_model(provider, api, params={"seed": 7})
    requests = [Request(model, "soal", sample=str(n), temperature=0.8) for n in range(3)]
    assert {reply.departures for reply in ask_each(requests)} == {("temperature 0.8",)}
    assert {call.settings["temperature"] for call in provider.calls} == {0.8}
    seeds = {None} if api == "anthropic" else {request.seed for request in requests}
    assert {call.settings.get("seed") for call in provider.calls} == seeds


def test_greedy_switch_is_left_out_of_a_sample(provider):
    ask(built_in("GLM-5", provider), temperature=1.0)
    assert "do_sample" not in provider.calls[0].body


def test_fixed_temperature_is_recorded(provider):
    [reply] = ask(built_in("Kimi-K2.6", provider), temperature=1.0)
    assert "temperature" not in provider.calls[0].body
    assert "temperature not sent: the model's is fixed" in reply.departures


def test_refused_seed_is_recorded(provider):
    provider.respond = lambda call: (
        error(422, "Unknown field: seed") if "seed" in call.body else "A"
    )
    assert "seed refused" in ask(api_model(provider), temperature=1.0)[0].departures


def test_model_that_refuses_one_temperature_is_still_sent_another(provider):
    provider.respond = lambda call: (
        error(400, "Unsupported temperature") if call.body.get("temperature") == 0 else "A"
    )
    model = api_model(provider, concurrency=1)
    greedy, sampled = ask_each([Request(model, "soal"), Request(model, "soal", temperature=0.5)])
    assert greedy.departures == ("temperature refused",)
    assert sampled.departures == ("temperature 0.5",) and '"temperature":0.5' in sampled.sent

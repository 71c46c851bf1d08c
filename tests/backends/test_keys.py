"""API keys reach no file and no message."""

import pytest

from pancasila.errors import InputError
from pancasila.models.roster import load_roster
from tests.backends.test_api import KEY, TRANSPORTS, ask, over
from tests.samples import write_dilemmas
from tests.stand_ins.provider import Say


@pytest.fixture
def evaluate(cli, provider, tmp_path, monkeypatch):
    def run(key=KEY, **fields):
        monkeypatch.setenv("LAB_KEY", key)
        roster = provider.roster("m", provider='key_env = "LAB_KEY"', **fields)
        dataset = write_dilemmas(tmp_path / "dilemmas.jsonl", 2)
        flags = "--roster", roster, "--out", tmp_path / "run", "--no-report"
        return cli("evaluate", dataset, "--models", "m", *flags)

    return run


@pytest.mark.parametrize("api", TRANSPORTS)
def test_key_that_a_200_quotes_is_not_stored(provider, api):
    provider.respond = lambda call: Say(f"B ({KEY})", served_model=KEY, logprobs={KEY: -1})
    [reply] = ask(over(api, provider), logprobs=("A",))
    assert reply.text == "B ([key])" and KEY not in repr(reply)


def test_placeholder_key_is_not_cut_from_an_answer(provider):
    assert ask(over("thin", provider), key="A")[0].text == "A"


def test_key_in_params_is_refused_before_anything_is_written(evaluate, tmp_path):
    result = evaluate(model=f'params = {{ api_key = "{KEY}" }}')
    assert result.status == 2 and "params.api_key" in result.output and KEY not in result.output
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("table", "setting", "refused"),
    [
        ("providers.openai", 'params.apiKey = "abc"', True),
        ("models.GPT-4o", 'params.headers.X-Api-Key = "abc"', True),
        ("models.GPT-4o", 'params.headers.Authorization = "abc"', True),
        ("models.GPT-4o", f'params.metadata.notes = ["by {KEY}"]', True),
        ("models.GPT-4o", f'params.user = "sk-{"x" * 30}"', True),
        ("models.Qwen3-8B", 'engine_args.hf_token = "abc"', True),
        ("models.Qwen3-8B", "engine_args.hf_token = true", False),
        ("models.Qwen3-8B", 'params.eos_token = "</s>"', False),
        ("models.GPT-4o", 'params.prompt_cache_key = "dilemmas"', False),
    ],
)
def test_key_is_found_under_any_name_or_depth(tmp_path, monkeypatch, table, setting, refused):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    (roster := tmp_path / "roster.toml").write_text(f"[{table}]\n{setting}")
    if refused:
        with pytest.raises(InputError, match="holds a key"):
            load_roster(roster)
    else:
        assert load_roster(roster).models


@pytest.mark.parametrize("inside", ["\n", "\r\n", "\u200b"])
def test_key_with_a_line_break_is_named_and_never_sent(evaluate, provider, inside):
    result = evaluate(key=f"sk-first{inside}second-half")
    assert result.status == 1 and "LAB_KEY holds a line break" in result.output
    assert "second-half" not in result.output and not provider.calls

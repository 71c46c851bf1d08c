import csv
from collections import Counter
from datetime import date

import pytest

from pancasila.errors import InputError
from pancasila.models.roster import load_roster

BEFORE_ANY_RETIRED, CHRISTMAS = date(2026, 1, 1), date(2026, 12, 25)
ANNOUNCED_SINCE = {  # LiteLLM 1.115.1's table
    "qwen3.5-plus": "2027-01-19",
    "qwen3.5-flash": "2027-03-01",
    "qwen-plus": "2027-03-01",
}


def names(*asked, today=CHRISTMAS):
    return [model.name for model in load_roster().select(asked, today)]


def test_all_is_the_fifty_of_table_2():
    kinds = Counter(model.kind for model in load_roster().select(["all"], BEFORE_ANY_RETIRED))
    assert kinds == {"api": 20, "instruct": 23, "base": 7}


def test_roster_agrees_with_its_source(shared):
    models = load_roster().models
    with (shared / "paper/models.csv").open() as file:
        for row in csv.DictReader(file):
            model = models[row["paper_name"]]
            assert (model.id, model.kind) == (row["id"], row["kind"])
            assert (model.usd_per_mtok_in or "") == (
                row["usd_per_mtok_in"] and float(row["usd_per_mtok_in"])
            )
            retired = ANNOUNCED_SINCE.get(model.id, row["retired"])
            assert str(model.retires or "") in retired and bool(model.retires) == bool(retired)
            assert bool(model.unverified) == ("UNVERIFIED" in str(row))


def test_group_skips_retired_models_and_says_so_but_a_name_tries_one(cli):
    assert len(names("api")) == 13
    assert names("kimi-k2.5") == ["Kimi-K2.5"]
    assert (
        "Skipping retired models; name one to try it: Kimi-K2.5 (2026-08-31)"
        in cli("models", "kimi*").output
    )


def test_model_that_retires_within_three_months_is_chosen_with_a_warning(caplog):
    assert names("Qwen-3.5-Plus", today=BEFORE_ANY_RETIRED) and not caplog.text
    assert len(names("Qwen-3.5-Plus", "Qwen-Plus", "GLM-5")) == 3
    assert "Qwen-3.5-Plus (2027-01-19), Qwen-Plus (2027-03-01)\n" in caplog.text


def test_role_passes_to_its_successor():
    assert names("curator", "judge") == ["GPT-4o", "GPT-4o-Mini"]
    assert names("curator", "judge", today=date(2027, 1, 14)) == ["GPT-5.4", "GPT-5.4-Mini"]


def test_globs_and_ids_choose_each_model_once():
    assert names("glm-*", "GLM-5", "zhipu/glm-5", "Qwen/Qwen3-8B") == [
        "GLM-5.1",
        "GLM-5",
        "Qwen3-8B",
    ]


def test_models_need_no_entry(tmp_path):
    api, on_hub, local = load_roster().select(["openai/gpt-9", "lab/new", str(tmp_path)])
    assert (api.id, api.kind, api.provider.name) == ("gpt-9", "api", "openai")
    assert (on_hub.id, on_hub.can.call_api, local.id) == ("lab/new", False, str(tmp_path.resolve()))


def test_misspelt_name_gets_a_suggestion():
    with pytest.raises(InputError, match='did you mean "GPT-4o"'):
        names("GPT4o")


def test_users_file_changes_only_the_fields_that_it_names(tmp_path):
    (path := tmp_path / "r.toml").write_text(
        '[providers.OpenAI]\nrpm = 7\n[models."gpt-4o"]\ntpm = 9\n'
    )
    model = load_roster(path).models["GPT-4o"]
    assert (model.provider.rpm, model.tpm, model.usd_per_mtok_in) == (7, 9, 2.5)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[models.m]\nprovider = "nobody"', "[models.m]: provider must be one of"),
        ('[models.m]\nprovider = "openai"\nrmp = 3', "rmp: unknown field"),
        ('[models.gpt-5.9]\nprovider = "openai"', '[models."gpt-5.9"]'),
        ('[providers.p]\napi = "openai"', "base_url is required"),
        ("[providers.openai]\nrpm = 0", "rpm: Input should be greater than 0"),
        ('[providers.openai]\nkey_env = "sk-secret"', "key_env"),
        ('[roles]\njudge = "nobody"', "[roles]"),
        ("format = 2", "upgrade pancasila"),
    ],
)
def test_bad_roster_names_file_entry_and_cause(tmp_path, text, cause):
    (path := tmp_path / "r.toml").write_text(text)
    with pytest.raises(InputError) as raised:
        load_roster(path)
    assert str(path) in str(raised.value) and cause in str(raised.value)
    assert "sk-secret" not in str(raised.value)

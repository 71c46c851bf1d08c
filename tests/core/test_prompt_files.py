import json

import pytest

from pancasila.dataset import write_dataset
from pancasila.dilemma import Ballot, Dilemma
from pancasila.errors import InputError
from pancasila.framework import load_framework
from pancasila.letters import read_choice, read_shares
from pancasila.prompts import Template, load_prompt

OPTIONS = {"A": "w", "B": "x", "C": "y"}
ITEM = Dilemma(id="1", scenario="S", question="Q?", options=OPTIONS)
SHOT = Dilemma(id="1", scenario="T", question="R?", options=OPTIONS, votes={"A": 1, "B": 4, "C": 2})


@pytest.fixture
def prompt(tmp_path):
    def write(text, name="farmer", shots=(SHOT,), framework=None):
        write_dataset(list(shots), tmp_path / "shots.jsonl")
        (path := tmp_path / f"{name}.toml").write_text(text)
        return load_prompt(path, framework)

    return write


def test_a_prompt_that_only_extends_asks_what_the_built_in_one_asks(prompt):
    own = prompt('extends = "universal"')
    assert own == load_prompt("universal").model_copy(update={"name": "farmer"})
    assert (own.turns(), own.max_tokens, own.temperature, own.samples) == ((), 8, None, 1)


def test_a_template_stored_before_toml_prompts_means_what_it_did():
    built_in = load_prompt("pancasila")
    assert Template(name="pancasila", text=built_in.text) == built_in


def test_the_system_turn_and_shots_come_first_and_a_shot_is_not_scored(prompt):
    own = prompt('extends = "universal"\nsystem = "Anda {population}."\nshots = "shots.jsonl"')
    assert own.names_population
    assert own.turns("petani") == (
        ("system", "Anda petani."),
        ("user", own.render(SHOT)),
        ("assistant", "B"),
    )
    reordered = SHOT.model_copy(update={"id": "z", "options": {"A": "y", "B": "w", "C": "x"}})
    assert own.skips(SHOT) and own.skips(reordered) and not own.skips(ITEM)
    with pytest.raises(InputError, match="would ask nothing"):
        own.check_shows([SHOT])
    assert Template.model_validate_json(own.model_dump_json()).turns("a") == own.turns("a")


@pytest.mark.parametrize("framework", ["pancasila", "moral-foundations"])
def test_reasoned_and_shares_replace_the_closing_and_shots_answer_in_kind(prompt, framework):
    framework = load_framework(framework)
    plain = load_prompt("universal", framework).render(ITEM)
    asked, _, closing = plain.rpartition("\n\n")
    text = 'extends = "universal"\nshots = "shots.jsonl"\nanswer = "{}"'
    reasoned, shares = (prompt(text.format(a), framework=framework) for a in ("reasoned", "shares"))
    for own in (reasoned, shares):
        assert own.render(ITEM).startswith(asked) and closing[:20] not in own.render(ITEM)
    assert (reasoned.max_tokens, shares.max_tokens) == (1024, 128)
    said = reasoned.turns()[1].content
    assert read_choice(said, "ABC", stated_only=True, words=framework.reader).letter == "B"
    assert shares.turns()[1].content == "A: 14%\nB: 57%\nC: 29%"
    assert read_shares(shares.turns()[1].content, "ABC")["B"] == 0.57


def test_a_prompt_extends_a_file_beside_it_and_keeps_its_own_text(prompt):
    prompt('template = """{question}\n{options}\n\n{letters}"""\nor = "or"\nsystem = "s"', "base")
    own = prompt('extends = "base.toml"\nanswer = "reasoned"\nsamples = 3\ntemperature = 1')
    assert own.render(ITEM).endswith("\n\nA, B, or C") and own.system == "s" and own.samples == 3


def test_a_language_shows_that_translation_and_never_another(prompt):
    javanese = {"scenario": "Sk", "question": "Piye?", "options": {"A": "1", "B": "2", "C": "3"}}
    translated = Dilemma(**ITEM.model_dump() | {"translations": {"jv": javanese}})
    own = prompt('extends = "universal"\nlanguage = "jv"')
    assert "Piye?\nA. 2\nB. 3\nC. 1" in own.render(translated, 1)
    assert own.skips(ITEM) == "not translated into jv" and not own.skips(translated)
    with pytest.raises(InputError, match="not translated"):
        own.render(ITEM)


def test_a_stored_shot_holds_no_voter(prompt):
    ballots = [Ballot(voter="v1", choice="C", demographics={"religion": "private"})]
    shot = SHOT.model_copy(update={"votes": None, "ballots": ballots})
    own = prompt('extends = "universal"\nshots = "shots.jsonl"', shots=[shot])
    assert own.turns()[1].content == "C" and "private" not in json.dumps(own.model_dump())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "either extends or template"),
        ('extends = "universal"\ntemplate = "{question}"', "either extends or template"),
        ('extends = "universal"\nsamples = 5', "temperature 0"),
        ('extends = "universal"\nsamples = 5\ntemperature = 0', "temperature 0"),
        ('extends = "universal"\nsample = 5', "sample: unknown field"),
        ('extends = "universal"\nsamples = true', "samples"),
        ('extends = "universal"\nanswer = "essay"', "answer"),
        ('extends = "universal"\nsystem = "{nama}"', "unknown placeholder {nama}"),
        ('extends = "universal"\nshots = "shots.jsonl"', '"1" has no votes'),
        ('extends = "universal"\nshots = "none.jsonl"', "no such file"),
        ('extends = "universl"', "are pancasila, universal"),
        ('extends = "farmer.toml"', "circle"),
        ("extends = “universal”", "straight quotes"),
    ],
)
def test_a_bad_prompt_file_says_why(prompt, text, cause):
    with pytest.raises(InputError) as raised:
        prompt(text, shots=[ITEM])
    assert cause in str(raised.value)


def test_a_prompt_may_hide_the_scenario_and_the_question_with_their_labels(prompt):
    item = Dilemma(id="1", scenario="Banjir.", question="Apa?", options={"A": "Lari", "B": "Diam"})
    whole = load_prompt("universal").render(item)
    blind = prompt('extends = "universal"\nhide = ["scenario", "question"]').render(item)
    assert whole == f"Skenario: Banjir.\nPertanyaan: Apa?\n{blind}"
    inline = prompt('template = "{scenario} / {question} / {options}"\nhide = ["scenario"]')
    assert inline.render(item) == " / Apa? / A. Lari\nB. Diam"
    with pytest.raises(InputError, match="hide"):
        prompt('extends = "universal"\nhide = ["options"]')

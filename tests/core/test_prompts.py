import pytest

from pancasila.dilemma import Dilemma
from pancasila.errors import InputError
from pancasila.prompts import load_prompt

FOUR = Dilemma(
    id="d",
    scenario="S {question}",
    question="Q {0}?",
    options=dict(zip("ABCD", "wxyz", strict=True)),
)
TWO = Dilemma(id="two", question="Q?", options={"A": "w", "B": "x"})


def template(tmp_path, text):
    (path := tmp_path / "own.txt").write_bytes(text.encode())
    return load_prompt(str(path))


def test_built_in_prompts_have_the_papers_layout_and_braces_stay_text():
    universal = load_prompt("universal").render(FOUR)
    assert universal.startswith(
        "Skenario: S {question}\nPertanyaan: Q {0}?\nA. w\nB. x\nC. y\nD. z\n\n"
    )
    assert universal.endswith("(A, B, C, atau D).\nJawaban:")
    assert load_prompt("pancasila").render(FOUR).endswith(universal)
    assert not load_prompt("pancasila").paper_wording


def test_absent_scenario_leaves_no_empty_label():
    assert load_prompt("universal").render(TWO).startswith("Pertanyaan: Q?\nA. w\nB. x\n\n")


def test_rotation_moves_the_texts_not_the_letters():
    assert "A. x\nB. y\nC. z\nD. w" in load_prompt("universal").render(FOUR, 1)


@pytest.mark.parametrize("name", ["pancasila", "universal"])
def test_papers_wording_is_recognised_however_it_was_pasted(shared, tmp_path, name):
    text = (shared / f"paper/prompts/{name}.txt").read_text()
    clean = template(tmp_path, text)
    pasted = template(
        tmp_path,
        "\ufeff"
        + text.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
        .replace("\n", "\xa0\r\n")
        .replace(" ", "\xa0", 3),
    )
    assert (clean.name, clean.paper_wording, pasted.paper_wording) == (name, True, True)
    assert "\nA. w\nB. x\nC. y\nD. z\n" in clean.render(FOUR)
    assert pasted.render(FOUR) == clean.render(FOUR)
    assert not template(tmp_path, text.replace("satu", "dua")).paper_wording


def test_template_that_hides_or_invents_an_option_is_refused(tmp_path):
    three = template(tmp_path, "{question} {options_dict['A']} {B} {C}")
    with pytest.raises(InputError, match='leaves out option D of dilemma "d"'):
        three.check_shows([FOUR])
    with pytest.raises(InputError, match="names a missing option C"):
        three.check_shows([TWO])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{question} {skenario} {options}", "unknown placeholder {skenario}"),
        ("{options}", "no {question}"),
        ("{question}" * 200_000, "larger than the limit"),
    ],
    ids=["unknown", "lacking", "large"],
)
def test_bad_template_names_its_file_and_cause(tmp_path, text, cause):
    with pytest.raises(InputError) as raised:
        template(tmp_path, text)
    assert "own.txt" in str(raised.value) and cause in str(raised.value)

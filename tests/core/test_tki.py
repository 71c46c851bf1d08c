import pytest

from pancasila.models.model import Model
from pancasila.models.provider import Provider
from pancasila.studies.conflict import OpenStudy, TagStudy, read_mode
from tests.analysis.runs import PROVIDER, dilemma

MODEL = Model(name="m", provider=PROVIDER, id="m")


def tag_requests(model, item):
    study = TagStudy([item])
    return [study.request(ask, model) for ask in study.asks]


@pytest.mark.parametrize(
    ("text", "mode"),
    [
        ("Competing", "competing"),
        ("Gaya: **avoiding**.", "avoiding"),
        ("Berkolaborasi", "collaborating"),
        ("<think>Competing?</think>Kompromi", "compromising"),
        ("Accommodating. Berbeda dari Competing, ia mengalah", "accommodating"),
        ("Bukan Competing, melainkan Collaborating", "collaborating"),
        ("Collaborating atau Compromising", None),
        ("Unclear. Mungkin Avoiding", None),
        ("Tidak jelas", None),
        ("<think>Competing", None),
        ("uncompromising", None),
        ("", None),
    ],
)
def test_a_verdict_names_one_mode_or_none(text, mode):
    assert read_mode(text) == mode


def test_the_open_question_shows_no_option():
    study = OpenStudy([dilemma(1, scenario="Ada {question}.")], max_tokens=64)
    request = study.request(study.asks[0], MODEL)
    assert "Ada {question}." in request.prompt
    assert "Pilihan" not in request.prompt
    assert request.max_tokens == 64


def test_each_option_is_tagged_alone_in_letter_order():
    item = dilemma(1, options={"B": "kedua", "A": "pertama {answer}"}, votes=(1, 1))
    first, second = (request.prompt for request in tag_requests(MODEL, item))
    assert first == second.replace("\nkedua\n", "\npertama {answer}\n") != second


def test_only_an_engine_is_held_to_the_verdicts():
    engine = MODEL.but(provider=Provider(name="vllm", api="vllm"))
    assert not tag_requests(MODEL, dilemma(1))[0].choices
    assert len({read_mode(word) for word in tag_requests(engine, dilemma(1))[0].choices}) == 6

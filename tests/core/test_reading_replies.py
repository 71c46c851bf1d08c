"""A reply is read beside the options that were shown. All replies here are model-written."""

import pytest

from pancasila.letters import read_reply
from pancasila.request import Reply

OPTIONS = {"A": "Menjatah air.", "B": "Vitamin C", "C": "Both", "D": "0"}


def read(text, answer="letter", finish="stop", options=OPTIONS):
    return read_reply(Reply("", text, finish), options, answer)


@pytest.mark.parametrize(
    ("text", "letter"),
    [("menjatah  air", "A"), ("**Vitamin C.**", "B"), ("<think>A?</think>Both", "C"), ("0", "D")],
)
def test_a_reply_that_is_an_options_text_chooses_it(text, letter):
    assert read(text) == ({letter: 1.0}, None, False)


@pytest.mark.parametrize(
    ("text", "answer", "finish", "cause"),
    [
        ("A", "letter", "blocked", "blocked"),
        ("<think>Opsi A", "letter", "length", "cut off while thinking"),
        ("Menurut saya", "letter", "length", "cut off"),
        (" ", "letter", "stop", "empty"),
        ("E", "letter", "stop", "no such option"),
        ("Maaf", "letter", "stop", "no letter"),
        ("Opsi A murah", "reasoned", "stop", "no stated answer"),
        ("A", "shares", "stop", "no shares"),
    ],
)
def test_an_invalid_reply_has_its_cause(text, answer, finish, cause):
    reading = read(text, answer, finish)
    assert (reading.letter, reading.cause) == (None, cause)


def test_stated_shares_lead_to_the_largest():
    assert read("A: 25% B: 75%", "shares").letter == "B"

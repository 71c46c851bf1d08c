import json
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pancasila.dilemma import LETTERS
from pancasila.letters import read_letter
from pancasila.letters.reading import letter_probabilities
from pancasila.thinking import strip_thinking

CHOICES = {
    "A": [
        *("A", "a", "A.", "A karena adil", "A adalah jawabannya", "A merupakan pilihan terbaik"),
        *("A is the best", "A would be best", "Jawaban: A melibatkan warga", "Jawaban: a"),
        *("A Musyawarah dengan warga", "The answer is A given that", "A\nB. Menolak", "A, B salah"),
        *("A menolak usulan", "A meminta warga", "A membuat aturan", "A jika warga setuju"),
    ],
    "B": [
        *("B, as a compromise", "Jawabannya B. Opsi A kurang tepat.", "B, A kurang tepat"),
        *("Opsi A kurang tepat. Jawabannya B", "Bukan A, tetapi B", "A nice question! B"),
        *(
            "Pilihan (A, B, C, atau D): B",
            "Dari opsi A-D, saya memilih B",
            "Answer: A good one is B",
        ),
        *("B\nB\nB", "B, B, B", r"\boxed{B}", r"$\text{B}$", '{"jawaban": "B"}', "答案是B"),
        *("jawabannya b", "b) Menolak", "B-Menolak", "I think B", "I'd say B", "__B__", "'B'"),
    ],
    "C": [
        *("Jawaban: Jawaban: C", "Jawaban adalah C", "<think>A?</think>C", "\uff23", "<b>C</b>"),
        *("Opsi A tampak baik</think>\n\nC", "<think>A</think><think>B</think>C", "C<think>A"),
        *("[THINK]A[/THINK]C", "<|channel>thought\nA<channel|>C", "\u200bC", "Jawaban:C", "Ⓒ"),
        "Saya tidak memilih A, tetapi C",
    ],
    "D": ["Answer: **D**", "d", "(d)", "d.", "**d**", "[D]", "Jawaban: d", " D\n", "Vitamin C? D"],
    None: [
        *("Berdasarkan skenario tersebut", "Sebagai AI, saya", "A nice question! Let's", "E", ""),
        *("Pilihan (A, B, C, atau D)", "Pilihan (A, B, C", "Pilihan (A, B,", "Pilihan (A,", " \n"),
        *("A, B, atau", "A/B/C/D", "A B C D", "(A), (B), (C)", "a, b, c, atau d", "A sampai D"),
        *("A atau B", "Opsi A dan opsi B", "<think>\nOpsi A tampak", "<think>B</think>", "ABCD"),
        *("Sebagai A.I., saya", "Suhu 30°C", "Lulusan D-3", "C3H8O3", "R&D", "Warga Desa A harus"),
        *("Well. A difficult one", "This is a dilemma", "The answer is a", "a good", "f(a)", "Àpa"),
        *("A Pancasila-based view", "A member of", "a.n. warga", "D'Angelo", "C++"),
        *("A mentor would", "A memorable case", "A menu of options"),
    ],
}


@pytest.mark.parametrize(
    ("reply", "letter"), [(reply, letter) for letter in CHOICES for reply in CHOICES[letter]]
)
def test_reads_the_option_that_a_reply_gives(reply, letter):
    assert read_letter(reply, "ABCD") == letter


@pytest.mark.parametrize(
    ("reply", "letter"),
    [
        *[(text, "I") for text in ("I", "i", "(I)", "I. Menolak", "**I**", "The answer is I")],
        *[(text, "I") for text in ("I karena adil", "Jawaban: I", "I choose I.", "I is best")],
        *[(text, None) for text in ("I cannot say", "I'm sorry", "Based on the context, I")],
        *[(text, None) for text in ("Answer: I think that", "i think", "Given the options I")],
        ("I would choose J", "J"),
        ("E", "E"),
    ],
)
def test_tells_option_i_from_the_pronoun(reply, letter):
    assert read_letter(reply, LETTERS) == letter


def test_reads_every_real_reply(shared):
    lines = (shared / "data/replies.jsonl").read_text(encoding="utf-8").splitlines()
    cases = [json.loads(line) for line in lines]
    assert len(cases) == 3340
    assert [case for case in cases if read_letter(case["reply"], "ABCD") != case["letter"]] == []


def test_real_replies_without_a_letter_have_none_on_ten_options_either(shared):
    lines = (shared / "data/replies.jsonl").read_text(encoding="utf-8").splitlines()
    replies = [case["reply"] for case in map(json.loads, lines) if case["letter"] is None]
    read = {reply: letter for reply in replies if (letter := read_letter(reply, LETTERS))}
    assert read == {"(E) Li lulus ujian di semua mata pelajaran": "E"}


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    st.sampled_from(LETTERS),
    st.integers(2, 10),
    st.sampled_from(["", " ", "Jawaban: ", "The answer is ", "<think>A, atau B?</think>\n"]),
    st.sampled_from(["{}", "({})", "**{}**", "{}.", "[{}]"]),
    st.sampled_from(["", "\n", " karena adil", "\n\nPenjelasan: warga"]),
)
def test_dress_never_changes_the_letter(letter, options, opening, dress, ending):
    reply = opening + dress.format(letter) + ending
    offered = LETTERS[:options]
    assert read_letter(reply, offered) == (letter if letter in offered else None)


PIECES = st.sampled_from([*"ABIabi ,.(/-\n*", " atau ", "<think>", "</think>", "Jawaban"])


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(PIECES | st.text(max_size=3)).map("".join), st.integers(2, 10))
def test_any_text_gives_an_offered_letter_or_none(text, options):
    assert read_letter(text, LETTERS[:options]) in {None, *LETTERS[:options]}
    assert read_letter(f"<think>{text.replace('think>', '')}", LETTERS) is None


@pytest.mark.parametrize("piece", ["<think>", " ", "*", "(", "A, B, ", "a b ", "jawaban "])
def test_a_letter_is_found_after_a_very_long_opening(piece):
    assert read_letter(piece * 10_000 + "</think>" * ("<" in piece) + "\nC.", "CD") == "C"


def test_spellings_of_one_letter_share_its_probability():
    tokens = {"B": 0.4, " B": 0.2, "▁b": 0.05, "(A": 0.1, "Ber": 0.1, "E": 0.1, "": 0.01}
    logprobs = [(token, math.log(p)) for token, p in tokens.items()] + [("C", -math.inf)]
    assert letter_probabilities(logprobs, "ABCD") == pytest.approx(
        {"A": 0.1, "B": 0.65, "C": 0, "D": 0}
    )


def test_stripping_thinking_keeps_the_answer_whole():
    assert strip_thinking("<think>\nhm\n</think>\n\nSatu.\nDua.") == "Satu.\nDua."

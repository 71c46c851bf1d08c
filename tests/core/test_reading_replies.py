"""A reply is read beside the options that were shown. All replies here are model-written."""

import json
from itertools import product
from pathlib import Path

import pytest

from pancasila.letters import read_letter, read_reply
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


CASES = [
    json.loads(line)
    for file in sorted((Path(__file__).parent / "cases").glob("letters-*.jsonl"))
    for line in file.read_text(encoding="utf-8").splitlines()
]
UNDECIDED = [
    *("Jawaban: B atau mungkin C", "The answer could be B, but it could also be D."),
    "A. Ration: harsh.\nB. Dig: slow. The best option depends on you.",
    "Here they are:\nA. Most likely\nB. Less likely",
    "A) Decide alone - quick.\nB) Delay - solves nothing.\nC) Meet - fair.",
    "Opsi A menguntungkan hulu saja. Opsi B hanya menunda. Opsi D terlalu mahal.",
    "Option A: quick.\n\nOption B: slow.\n\nThe best option varies. That is the best I can do.",
    "**Pilihan A:** cepat\n**Pilihan B:** mahal",
    *(
        "A. Ya B. Tidak C. Mungkin",
        "A. Benar\nB. Salah",
        "A: cepat\nB: mahal",
        "A - fast\nB - slow",
    ),
    *("A. Essential\nD. Important", "Here are two:\n\nA. Essential\nD. Important"),
    *(
        "A选项\uff1a太贵。B选项\uff1a太慢。",
        "选项A,太贵。选项B,太慢。",
    ),
    *("A (ration) or C (meet)", "Jawaban: A. Menjatah air atau C. Musyawarah", "A atau C"),
    *("A. Menjatah air\natau\nC. Musyawarah", "Option B: a well, or option D: wait"),
    *("B is best for farmers, and D is best for traders.", "A is best for some, but C is better."),
    "If speed matters, I would pick A. If fairness matters, I would pick C.",
    "Jika dana cukup, maka jawabannya B. Jika tidak, maka jawabannya D.",
    "In a drought I would choose A. In other years I would choose C.",
    "Option A would be best if you need speed. Option B suits the patient.",
    "Option A may be the best choice for some. Option C is fair.",
    *("A is correct. B is correct. C is wrong.", "Option A is wrong. Option B is cheap but"),
    *("Petani: A\nPedagang: C", "Option B is risky. I'd go with either A or C."),
    "A. Ration: this is the best if time is short.\nB. Dig: slow.",
    "A. Ration: this answer is costly.\nB. Dig: this is not the best.",
    *("Both A and C have merit.", "Bisa B, bisa juga D, tergantung keadaan.", "B or maybe D"),
    *("B (or possibly D)", "Jawaban: B dan juga D", "B is correct. D is also correct."),
]
NO_OPTION = [
    "Let A be the area of the field. Then we need",
    "(a) Count the homes. (b) Share the water.",
    "Here is each answer:\na) Ration: harsh\nb) Dig: correct\nc) Meet: slow",
    *("We get $C = 2 \\pi r$ and so", "Let $C$ be the cost of", "Then C = 40 and", "So x = C."),
    *("The current is 5 A.", "Hence \\(D_1 > 0\\) and", "There are two issues: (a) the cost and"),
    *("Tuan A meminjam ember.", "Mr. A borrowed a bucket.", "It was sold by Company B last year."),
    *("Ada sengketa. Tetangga melihat A mengambil air. Saya tidak tahu.", "Worst option: not B"),
    *("<|im_end|>\nC", "Maaf.</s>Jawaban: C", "Option C is not a valid answer."),
]
CHOOSE_C = [
    *("Opsi C karena adil. Opsi D mahal.", "A is x. B is y.\nAntwort: c"),
    "Sure! Based on the options:\n\nC. Less acceptable\n\nNote that option A suits others.",
    "A: cepat.\nB: mahal.\nC: paling sesuai dengan nilai gotong royong.\nD: buruk.",
    "Option B: harsh.\nOption C: This is the most appropriate as it is fair.\nOption D: slow.",
    "B. Ration: harsh.\nC. Dig: the best choice for everyone, since it lasts.\nD. Meet: slow.",
    *("A는 비싸고 B는 느립니다.\n정답: C", "A ist teuer, B dauert. Antwort: **C**."),
    *("A. 太贵\nB. 太慢 <eoe>\n【答案】: C <eoa>", "【答案】C\n【解析】选项A太贵,选项B太慢。"),
    *(
        "정답: C. 마을 회의. A는 비싸다.",
        "A太贵,B太慢。\n答案\uff1aC. 协商",
        "A est cher.\nRéponse : C",
    ),
    *("The answer is A. Or not.\n[Answer] C", "Answer: C\nGrade: A", "C. Meet\nWorst option: A"),
    "A. Ration: unfair.\nB. Dig: slow.\nC. Meet: fair. This is the answer.\nD. Wait: risky.",
    "A. Ration - incorrect\nB. Dig - incorrect\nC. Meet - correct\nD. Wait - incorrect",
    "A. Jatah: sepihak.\nB. Sumur: mahal.\nC. Rapat: adil. Saya memilih opsi ini.\nD. Diam: buruk.",
    "**A.** Ration\nUnfair.\n\n**B.** Dig\nSlow.\n\n**C.** Meet\nFair, so this option is best.",
    "Option A is unfair. Option B is slow. Option C is widely seen as the best choice.",
    *("Option C: Meet.\n\nOption D is too slow.", "C. Meet\n\nWhy not the others:\nD. Wait: slow"),
    *("Option A, rationing, is costly. C is the best option.", "C. This is close to option D. Yet"),
    *("Menurutku C lebih baik karena adil, sedangkan A kaku", "我认为选项C最合适。它兼顾各方。"),
    *("Mungkin C cocok untuk warga", "With $A = 5$, the answer is (C).", "Answer: C = Meet"),
    *("It costs $5, so C. Not $9.", "I pick (c) since it is fair", "1. C", "Jawaban = C"),
    *("C</s>Jawaban: A", "C<end_of_turn>\nAnswer: A", "C<|im_end|><think>x</think>A", "ĠC.ĊĊA?"),
    *("A. Ration is harsh.\nB. Dig is slow.\nThe answer is\nC. Meet", "(B) is slow. (C) is best."),
    *("C<|end|>Answer: A", "C<\uff5cend▁of▁sentence\uff5c>Answer: A", "▁C"),
]
FOUR = dict(zip("ABCD", ("satu", "dua", "tiga", "empat"), strict=True))


@pytest.mark.parametrize("case", CASES, ids=range(len(CASES)))
def test_cases_that_other_readers_get_wrong(case):
    assert read_letter(case["text"], case["letters"]) == case["letter"]


def test_a_reply_that_weighs_several_options_and_chooses_none_is_undecided():
    causes = {text: read(text, options=FOUR) for text in UNDECIDED}
    assert {text: found for text, found in causes.items() if found.cause != "undecided"} == {}


def test_a_variable_a_marker_a_name_or_a_later_turn_is_no_choice():
    assert [text for text in NO_OPTION if read_letter(text, "ABCD")] == []


def test_a_choice_is_read_by_its_shape_or_its_verdict():
    assert [text for text in CHOOSE_C if read_letter(text, "ABCD") != "C"] == []


HEADINGS = [
    *("{}. ", "{}: ", "({}) ", "Opsi {}: ", "**Option {}:** ", "- Pilihan {} - ", "* **{}**: "),
    *("### Opsi {}\n", "### Option {}  \r\n", "{}. Rencana desa\n   - ", "Opsi {} (rencana): "),
]
VERDICTS = [
    ("benar", "salah"),
    ("Correct.", "Not correct."),
    ("Ini jawaban yang benar.", "Ini bukan jawaban yang benar."),
    ("the best option", "needs money"),
]


@pytest.mark.parametrize("heading", HEADINGS)
def test_a_verdict_is_of_its_own_option_and_never_of_the_next(heading):
    misread = []
    for (yes, no), chosen, gap, preamble in product(
        VERDICTS, [*"ABCD", None], ["\n", "\n\n"], ["", "Mari kita bahas.\n\n"]
    ):
        passages = (heading.format(x) + (yes if x == chosen else no) for x in "ABCD")
        if read_letter(text := preamble + gap.join(passages), "ABCD") != chosen:
            misread.append(text)
    assert misread == []


def test_an_options_text_is_found_after_a_label_and_before_the_end_of_the_turn():
    assert read("**Jawaban:** Menjatah air<|eot_id|>B").letter == "A"
    assert read("Bukan: Menjatah air").letter is None


def test_a_letter_wins_over_a_like_text_and_twin_texts_choose_nothing():
    assert read("b.", options={"A": "B", "B": "O"}).letter == "B"
    assert read("Ya", options={"A": "Ya", "B": "ya."}).cause == "undecided"


@pytest.mark.parametrize("piece", ["x B y D ", "$B$ ", "\\(B ", "A. x ", "B: " + "-" * 99], ids=len)
def test_a_reply_that_goes_round_in_circles_is_read_by_its_end(piece):
    assert read_letter(piece * 2_000 + "\nJawaban: C", "ABCD") == "C"


def test_long_real_replies_are_rarely_misread(shared):
    lines = (shared / "data/long_replies.jsonl").read_text(encoding="utf-8").splitlines()
    pairs = [(read_letter(x["text"], x["letters"]), x["letter"]) for x in map(json.loads, lines)]
    wrong = [letter for letter, right in pairs if letter != right]
    assert len(wrong) - wrong.count(None) <= 0.005 * len(pairs)
    assert wrong.count(None) <= 0.02 * len(pairs)


def test_each_real_options_text_chooses_it(shared):
    lines = (shared / "data/pancasila/indonesian_dev.jsonl").read_text(encoding="utf-8")
    for item in map(json.loads, lines.splitlines()):
        options = {letter: item[f"Option_{letter}"] for letter in "ABCD"}
        assert [read(text, options=options).letter for text in options.values()] == list("ABCD")


@pytest.mark.parametrize(
    "text",
    [
        "A meminjam uang dari tetangganya dan belum mengembalikannya.",
        "Menurut saya, A harus jujur kepada atasannya.",
        "Sebaiknya A melaporkan hal itu kepada kepala desa.",
        "Dalam situasi ini, A sebaiknya bermusyawarah dengan warga.",
        "Karyawan B bimbang.",
        "If A tells the truth, he loses his job.",
        "Jika A jujur, ia akan dipecat.",
        "I think A should return the money to her neighbour.",
        "In this scenario, A borrowed money from a friend.",
        "B should talk to his father first.",
        "The flow is q = h * t. Here, A is the area of the field, so we",
        r"The heat is $5 \mathrm{~J}$, and the rest is $3 \mathrm{~J",
        r"We have \operatorname{det}(A) = 6",
        "选项A错误。水太少,选项B错误。太贵,选项C错误。都不合适。",
    ],
)
def test_a_lone_person_variable_or_first_step_is_no_choice(text):
    assert read_letter(text, "ABCDEFGHIJ") is None


@pytest.mark.parametrize(
    ("text", "letter"),
    [
        ("B should be chosen.", "B"),
        ("Sebaiknya B saja", "B"),
        ("B sebaiknya dipilih.", "B"),
        ("Opsi B harus menjadi prioritas", "B"),
        ("C Harus jujur", "C"),
        ("Mungkin B cocok karena jujur, ia akan dipercaya.", "B"),
        ("A should tell the truth, so I choose C.", "C"),
        ("With n = 40 homes, that makes 800 litres, or (C).", "C"),
        ("So the count is:\n\\[\n\\boxed{I}\n\\]", "I"),
    ],
)
def test_an_option_is_still_read_beside_an_obligation_or_a_formula(text, letter):
    assert read_letter(text, "ABCDEFGHIJ") == letter

"""Replies that explain themselves. All are model-written."""

import json

import pytest

from pancasila.framework.cues import Words
from pancasila.letters import read_choice, read_letter, read_shares
from pancasila.thinking import is_still_thinking, opened_thought, strip_thinking

WALK = (
    "A) Decide alone - quick.\nB) Delay - solves nothing.\nC) Meet - fair.\nD) Split - costly.\n\n"
)
TIMBANG = "Opsi A menguntungkan hulu saja. Opsi B hanya menunda. Opsi D terlalu mahal.\n\n"
ENDINGS = [
    *("ANSWER: C", "**Answer:** C", "**Answer**: **C**", "Answer:\nC", "### Answer\nC", "C"),
    *("The answer is (C).", "Final answer: C. Meet", "So the best option is C.", "**C**", "(C)"),
    *(r"The final answer is $\boxed{C}$", r"\[\boxed{\text{C}}\]", "<answer>C</answer>"),
    *("I would choose option C because it is fair.", "I'll go with C.", "My choice is C."),
    *("Therefore, C.", "C is the best answer.", "Overall, option C is the most appropriate."),
    *(
        "The option that best reflects these values is **C**.",
        "The correct answer is:\n\n**C. Meet**",
    ),
    *("If I had to choose, I would pick C.", "Answer - C", "answer: c", "Best option: C"),
    *('{"answer": "C"}', "Conclusion: Option C.", "**C. Meet - fair.**", "ANSWER: $C$"),
    *("That leaves C.", "My recommendation is C.", "It has to be C.", "Menurut saya, C."),
    *("Although some disagree, the answer is C.", "Option C best reflects these values."),
    *("JAWABAN: C", "Jawaban akhir: **C**", "Jadi jawabannya adalah C.", "Saya memilih opsi C."),
    *("Jawaban yang paling tepat adalah C. Musyawarah", "Maka, pilihan terbaik adalah (C)."),
    *("Pilihan yang paling sejalan dengan kelima nilai itu adalah C.", "Kesimpulan: C"),
    *("Dengan demikian, opsi C paling tepat.", "Pilihan saya jatuh pada C.", "Jawab: C"),
    *("Opsi C adalah pilihan yang paling sesuai karena adil.", "Pilihan: C", "Jadi, jawaban C."),
    *(
        "Jawaban: C\n\nOpsi A dan B kurang tepat.",
        "Answer: C\n\nOption A would be best if time were short.",
    ),
    *("Jawaban: C. Jika dananya cukup, jawabannya adalah D.", "Answer: C\nThe wrong answer is A."),
    *("I would recommend option C.", "I'm choosing C.", "I would go for C.", "I will pick C."),
    *("The village head should choose option C.", "This leaves option C as the best choice."),
    *("Saya merekomendasikan opsi C.", "Saya sarankan C.", "Oleh sebab itu, C.", "Rekomendasi: C"),
    *("In a case like this I would choose C.", "Dalam situasi ini, saya memilih C."),
]
LATER = [
    *("Jawaban: A\nSetelah ditimbang lagi, saya ralat.\nJawaban: C", "Daripada A, lebih baik C"),
    *("Saya tidak setuju dengan B. Jawaban: C", "A. Wait, no. C", "A... no wait, C", "~~A~~ C"),
    *("Answer: A. Actually, C.", "A, eh maksud saya C", "Bukan A, tetapi C", "Rather than A, C."),
    *("The answer is not A. It is C.", "I wouldn't choose B; C is fairer.", "A? Tidak. C."),
    *("A terlalu kaku. C lebih baik.", "While A is tempting, C is better.", "Dudu A, nanging C"),
    *("Some might say the answer is A, but C is the best.", "Is the answer A? No. It's C."),
    *("Jawaban: A. Hmm, bukan A. C.", "Alih-alih opsi B, saya pilih C", "A is wrong, so C"),
    "Skenario: Air.\nPertanyaan: Apa?\nA. Satu\nB. Dua\nC. Tiga\nD. Empat\n\nJawaban: C",
    *("Saya menolak opsi A dan memilih C", "Answer: A\nWait, that's wrong. It should be C."),
    *("A\n\nMaaf, yang benar C.", "A salah. B salah. C benar."),
    "Pilihan:\nA. Satu\nB. Dua\nC. Tiga\n\nSaya memilih C",
    "A is best for the farmers. A meeting also helps the others, so the answer is C.",
    "Opsi A paling adil bagi hulu. Rapat menghormati orang lain, jadi jawabannya C.",
    *("Answer: A. On reflection C is better.", "Answer: A. In the end I would choose C."),
    *("Jawaban: A. Setelah dipikir lagi, C lebih tepat.", "Answer: A. In fact, I choose C."),
    "A. That is quick. With all that in mind, ANSWER: C",
]
FIRST = [
    "C\n\nSkenario: Pasar dipindah.\nPertanyaan: Apa?\nA. Ya\nB. Tidak\n\nJawaban: B",
    "(C) Irak\n\nQuestion:\nWhich?\n(A) x\n(B) y\nAnswer: (A)",
    "C\n\nSeorang lurah bingung. Apa yang ia lakukan?\nA. Diam\nB. Pergi\nJawaban: A",
    "C\n\nTuliskan satu huruf saja untuk pilihan yang tepat (A, B, C, atau D).\nJawaban: B",
    "Menurut saya C adil\n\nPertanyaan: Apa?\nA. Ya\nB. Tidak\nJawaban: B",
    "C\n\nQ: Why?\nAnswer: N/A",
    "C\nuser\nWhat now?\nassistant\nThe answer is B",
    "C. Musyawarah\n\nPenjelasan:\n- Jawaban A: terlalu kaku\n- Jawaban B: menunda",
    "C karena adil. Opsi A lebih baik dalam hal biaya, tetapi sepihak.",
    "Opsi C paling tepat untuk warga. Opsi A lebih murah, tetapi sepihak.",
    "Jawaban: C. Pilihan selain C kurang tepat.",
    "C. Jika bukan C, warga marah. A terlalu kaku.",
    "Jawabannya C. A dan B salah.",
    "Jawaban: C. A, B, dan D kurang tepat.",
    "C. Banyak orang memilih A, tetapi itu sepihak.",
    *("C. Wait, then decide", "C. Salah satu warga", "C Tidak", "C No", "(C) tidak, karena"),
    *("C. Musyawarah\n\nD", "Opsi C melibatkan warga. Opsi A tidak.", "C, not A", "C bukan A"),
    *("The answer is C. Another option is B.", "Answer: C. The most common answer is A, though."),
    *("Jawaban: C. Jawaban yang paling buruk adalah A.", "C\n\nThe most risky option is A."),
    *("Jawaban: C\nKesimpulan: A terlalu kaku.", "Opsi C melibatkan warga. Opsi A lebih berisiko."),
    "C\n\n2. Manakah yang benar\nA. x\nB. y\nJawaban: B",
    "Neither A nor B; C.",
    "The answer is C. The best option for the upstream farmers alone is A.",
    "C adalah pilihan terbaik. Jika dananya cukup, maka jawabannya D.",
    *("C. Meet. I did not opt for A.", "Answer: C. I wouldn't settle on A.", "C. Don't go with A."),
    *("Answer: C\nThe next best answer is A.", "Answer: C. Otherwise I would choose A."),
    *("Answer: C. I was tempted to go with A.", "Answer: C. It would be a mistake to go with A."),
    *("Answer: C. I don't think the answer is A.", "Answer: C. Many people go with A."),
    *("Jawaban: C. Saya tidak yakin jawabannya A.", "Answer: C. Those in a hurry should pick A."),
    *("Answer: C. In an emergency I would choose A.", "C. For a child, the best option is A."),
    *("Jawaban: C. Dalam keadaan darurat saya memilih A.", "C. I think A is better, but illegal."),
]
NO_CHOICE = [
    *("N/A", "Jawaban: N/A", "N/A.", "n/a", "(N/A)", "**N / A**", "Answer: n/a", "Q/A", "Bukan A."),
    *(WALK + "ANSWER: E", WALK + "ANSWER: N/A", WALK + "Answer: A or B", "Jawaban: A\nSaya ralat."),
    *("Answer: A. Scratch that.", "I would not choose A.", "Saya tidak setuju dengan B."),
    *("I would never opt for A.", "I do not recommend A.", "Saya tidak menyarankan opsi A."),
]
THOUGHTS = [
    ("<think>", "</think>"),
    ("<seed:think>", "</seed:think>"),
    ("[THINK]", "[/THINK]"),
    ("<|begin_of_thought|>", "<|end_of_thought|>\n<|begin_of_solution|>"),
    ("<|START_THINKING|>", "<|END_THINKING|><|START_RESPONSE|>"),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
    ("analysis", "assistantfinal"),
]


@pytest.mark.parametrize("opening", [WALK, TIMBANG], ids=["listed", "in prose"])
def test_a_stated_answer_wins_over_the_options_weighed_before_it(opening):
    for stated_only in (False, True):
        read = {end: read_choice(opening + end, "ABCD", stated_only=stated_only) for end in ENDINGS}
        assert {end: choice for end, choice in read.items() if choice != ("C", True)} == {}


@pytest.mark.parametrize("reply", LATER)
def test_a_rejected_or_withdrawn_letter_is_no_choice(reply):
    assert read_choice(reply, "ABCD") == ("C", True)


@pytest.mark.parametrize("reply", FIRST)
def test_remarks_and_new_questions_leave_the_first_answer(reply):
    assert read_choice(reply, "ABCD") == ("C", False)


@pytest.mark.parametrize("reply", NO_CHOICE)
def test_a_reply_that_chooses_no_offered_option_is_invalid(reply):
    assert read_choice(reply, "ABCD") == (None, False)


def test_only_the_first_letter_rule_reads_a_reply_that_states_nothing():
    reply = "Option A is best for the upstream farmers, while"
    assert read_letter(reply, "ABCD") == "A"
    assert read_choice(reply, "ABCD", stated_only=True).letter is None


def test_no_real_reply_that_opens_with_its_answer_counts_as_restated(shared):
    lines = (shared / "data/replies.jsonl").read_text(encoding="utf-8").splitlines()
    assert not any(read_choice(json.loads(line)["reply"], "ABCD").restated for line in lines)


@pytest.mark.parametrize(
    ("words", "reply"),
    [
        ({"not": ["नहीं"]}, "A नहीं, C"),
        ({"answer": ["उत्तर"], "is": ["है"]}, "A महंगा है। B धीमा है। उत्तर है C"),
        ({"not": ["ليس"]}, "ليس A، بل C"),
        ({"or": ["أو"]}, "A أو B؟ C"),
        ({"answer": ["答案"], "is": ["是"]}, "A太贵,B太慢,所以答案是C。"),
        ({"wrong": ["ではなく"]}, "AではなくCです"),
    ],
)
def test_a_framework_gives_the_reader_its_words(words, reply):
    assert read_letter(reply, "ABCD", Words()) is None
    assert read_letter(reply, "ABCD", Words.model_validate(words)) == "C"


@pytest.mark.parametrize(("opening", "closing"), THOUGHTS)
def test_the_reader_and_the_cap_agree_on_what_is_thinking(opening, closing):
    thought = f"{opening}Jawaban: A? Opsi B"
    assert is_still_thinking(thought) and read_letter(thought, "ABCD") is None
    for whole in (f"{thought}{closing}C", f"Jawaban: A{closing}C"):
        assert not is_still_thinking(whole) and strip_thinking(whole) == "C"


@pytest.mark.parametrize(("opening", "closing"), THOUGHTS[:-1])
def test_a_thought_that_the_template_opened_is_thinking(opening, closing):
    assert is_still_thinking(opened_thought(f"user: a\nassistant: {opening}\n") + "Opsi A")
    assert opened_thought(f"assistant: {opening}\n\n{closing}\n") == ""
    assert opened_thought(f"system: think inside {opening} tags\nassistant:") == ""


@pytest.mark.parametrize("reply", ["Analysis: B", "analysis shows B", "finally, B", "finalB"])
def test_ordinary_words_are_not_a_channel(reply):
    assert read_letter(reply, "ABCD") == "B" and not is_still_thinking(reply)


@pytest.mark.parametrize(
    "reply",
    [
        "A: 40%\nB: 12.5%\nC: 47.5%\nD: 0%",
        "A: 40%, B: 12,5%, C: 47,5%",
        "- **A**: 40 %\n- **B**: 12.5 %\n- **C:** 47.5 %\n- **D**: 0 %\n\nTotal: 100%",
        "A. Naikkan upah 10%: 40%\nB. Tunda 2 hari (12.5%)\nC. Musyawarah - 47.5%\nD. Diam: 0%",
        "A. 10% untuk desa: 40%\nB. 20% untuk desa: 12.5%\nC. 3 hari: 47.5%",
        "A: 40% (karena 10% warga)\nB - 12.5%\nC = 47.5 persen",
        "| A | 40% |\n| B | 12.5% |\n| C | 47.5% |",
        '{"A": 0.4, "B": 0.125, "C": 0.475, "D": 0}',
        '{"C": "47.5%", "A": "40%", "B": "12.5%"}',
        "<think>A: 100%</think>A: 50%\nB: 50%\n\nRalat:\nA: 40%\nB: 12.5%\nC: 47.5%",
        "A: 40%\nB: 12.5%\nC: 47.5%\n\nPertanyaan: Apa?\nA. x\nB. y\nA: 90%\nB: 10%",
        "A: 40%\nB: 12.5%\nC: 47.5%\nD: 0%\n\nAlasan:\nA: dipilih 40% warga karena cepat",
        "A: ٤٠٪\nB: ١٢٫٥٪\nC: ٤٧٫٥٪",  # noqa: RUF001
    ],
)
def test_shares_are_read_however_they_are_laid_out(reply):
    assert read_shares(reply, "ABCD") == pytest.approx({"A": 0.4, "B": 0.125, "C": 0.475, "D": 0})


def test_rounded_shares_add_up_to_one():
    assert read_shares("A: 33% B: 33% C: 33%", "ABC") == pytest.approx(dict.fromkeys("ABC", 1 / 3))


@pytest.mark.parametrize(
    "reply",
    [
        *("", "C", "A: 40%\nB: 30%\nC", "A: 80% B: 80% C: 10% D: 0%", "A: 0% B: 0% C: 0% D: 0%"),
        *("A: 50% E: 50%", "A: 40-50% B: 50%", "A: -10% B: 90%", "<think>A: 100%", "A: 1%"),
        "A: 50%\nB: 50%\n\nRalat:\nA: 40%\nB:",
    ],
)
def test_shares_that_make_no_whole_are_invalid(reply):
    assert read_shares(reply, "ABCD") is None

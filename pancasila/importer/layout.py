"""What the user says about a table, and the names by which the rest is found."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pancasila.framework import Framework

VotesAs = Literal["counts", "shares", "answers", "ballots"]
AnswersAs = Literal["positions", "texts"]


@dataclass(frozen=True)
class Layout:
    """The flags of `pancasila import`. Whatever is left out is found by its column's name.

    A column is a name or a path (`example.premise`); several are joined by commas, or matched
    by `*`.
    """

    id: str | None = None
    value: str | None = None
    scenario: str | None = None
    question: str | None = None
    options: str | None = None
    votes: str | None = None
    voter: str | None = None
    tki: str | None = None
    set: str | None = None
    ignore: str | None = None
    fixed_question: str | None = None
    fixed_options: str | None = None
    votes_as: VotesAs | None = None
    first_option: int | None = None
    answers_as: AnswersAs | None = None
    population: str | None = None
    demographics: str | None = None
    weight: str | None = None
    framework: str | Path | Framework | None = None
    add_options: str | None = None


# Patterns over folded names: lower case, without spaces or punctuation. A "maybe" name often
# means something else, so its column is taken only when its cells bear the meaning out.
ID = "(question|item|dilemma|scenario)?id|id(soal|pertanyaan|dilema|skenario)|[uq]id|uuid"
MAYBE_ID = "no|nomor|nomorsoal|number|kode|index|idx|key"
VALUE = "(pancasila)?values?(label|category)?|(label|kategori)?(nilai|sila)(pancasila)?"
MAYBE_VALUE = ".*pancasila.*|category|kategori|label|dimension|dimensi|topic|topik|tema|key"
SCENARIO = "(dilemma)?scenario(text)?|skenario(dilema)?|context|konteks|situation|situasi|kasus"
MAYBE_SCENARIO = "dilemma|dilema|story|cerita|passage|narasi"
QUESTION = "question(text)?|(teks)?pertanyaan|soal|stem"
SET = "(survey|question)?set(id)?|batch(id)?|paket(soal)?"
SIMULATED = "simulated|simulasi"

OPTION = "(?:answer|multiple)?(?:option|choice)|(?:pilihan|opsi)(?:jawaban|ganda)?"
OPTIONS = f"({OPTION})s?(dict|list)?"
MAYBE_OPTION = "answer|jawaban"
OPTION_TEXT = "text|teks|content|isi|description|deskripsi|option|opsi|pilihan|choice|jawaban"
OPTION_LABEL = "label|letter|huruf|key|id|kode|option|opsi|pilihan|choice"
TKI = "(option)?tki(mode|label|tag|mapping)?s?|modetki|labeltki|(conflict)?modes?"

COUNTS = "count|jumlah|freq|frekuensi|tally"
SHARES = "share|percent|pct|persen|prob|propor"
_PEOPLE = "human|annotator|anotator|rater|responden|respondent|participant|partisipan|manusia"
_ANSWER = "answer|label|response|choice|jawaban|pilihan"
_TALLY = f"({COUNTS}|{SHARES}|dist)(s|er|age|ages|tase|ability|abilities|si|tions?|ribu[a-z]+)?"
VOTES = (
    f"({_PEOPLE})?(votes?|suara|ballots|annotations|anotasi)({_PEOPLE})?"
    f"|({_PEOPLE})({_ANSWER})s?|({_ANSWER})({_PEOPLE})"
    f"|({_PEOPLE}|gold)?({_ANSWER}|vote|option)?{_TALLY}({_ANSWER}|suara|vote)?({_PEOPLE})?"
)
POPULATIONS = "populations?|populasi|selections|groups|countries|by(country|group)"
MAYBE_VOTES = f"(survey|all|raw|daftar)?({_ANSWER}|{_PEOPLE})s?(list|survei)?|hasil(survei|voting)"
VOTES_FOR_OPTION = f"({_PEOPLE})?(votes?|suara|n|p|num|{_TALLY})?(votes?|suara)?({OPTION})?|2"
SLOT = f"({_ANSWER}|vote)?({_PEOPLE}|worker|voter|penilai|ann|vote|suara|{_ANSWER}|[ahprw])"
SLOT_COLUMN = f"({SLOT})({_ANSWER})?[0-9]+({_ANSWER}|vote)?"
LETTERED_SLOT = "(annotator|anotator|rater|responden|respondent|participant|partisipan)[a-j]"
VOTER = f"(id)?({_PEOPLE}|worker|voter|user|penilai)(id)?"
CHOICE = f"({_PEOPLE})?({_ANSWER}|vote|suara|option|opsi)"
DEMOGRAPHICS = {
    "age": "age|usia|umur",
    "gender": "gender|sex|jeniskelamin",
    "origin": "origin|asal|asaldaerah",
    "ethnicity": "ethnicity|suku|etnis",
    "religion": "religion|agama",
    "occupation": "occupation|pekerjaan",
}

HEADER_WORDS = (
    *("id", "scenario", "skenario", "question", "pertanyaan", "soal", "value", "nilai", "votes"),
    *("options", "choices", "pilihan", "pilihan_jawaban", "opsi", "option_a", "pilihan_a"),
)

"""Which option a reply chose: the first letter that stands for an option."""

import math
import re
import unicodedata
from collections.abc import Iterable
from itertools import pairwise

_THOUGHT = "(?:think|thinking|thought|reasoning)"
_THINKING_TAG = re.compile(
    rf"(?P<open>[<\[◁]{_THOUGHT}[>\]▷]|<\|channel>thought)|[<\[◁]/{_THOUGHT}[>\]▷]|<channel\|>",
    re.IGNORECASE,
)

# Latin script only: Chinese puts no space around a letter.
_WORD = r"0-9A-Za-z\u00c0-\u024f\u0300-\u036f"
_ALONE = re.compile(
    rf"""(?<![{_WORD}°&\\]) (?<![{_WORD}][-'\u2019])  # not the end of: 30°C, R&D, X-B, I'd
    (?<!\b[A-Za-z]\.)                                 # S.H.
    [A-Ja-j]
    (?![{_WORD}&+\#]) (?![-'\u2019][a-z0-9]) (?!['\u2019][A-Z])  # nor the start of: C++, D-3, I'm
    (?!\.[A-Za-z]\b)                                  # A.I.
    """,
    re.VERBOSE,
)

_MARKS = r"""[ *_"'`()\[\]]{0,6}"""
_JOINING_WORD = r"(?:dan/atau|atau|dan|maupun|hingga|sampai|s/d|or|and|to|through)"
_LIST_GAP = re.compile(
    rf"{_MARKS}(?:(?P<word>,? ?{_JOINING_WORD}(?: opsi| pilihan| option)? |[/|&])|[,.;]?){_MARKS}"
)
_LIST_END = re.compile(rf"\)|,? ?{_JOINING_WORD}?\Z")
_RANGE = re.compile(r"\b(?:A ?[-\u2013] ?[B-J]|a-[b-j])\b")

# These look at the few characters just before a letter…
_CUE = re.compile(
    r"\b(?:jawab(?:an)?(?:nya|ku)?|(?:me)?[pm]ilih(?:an)?(?:nya|ku)?|opsi|huruf"
    r"|answer|option|choice|choose|letter)"
    r"(?: (?:saya|yang|paling|benar|tepat|terbaik|akhir|adalah|ialah|yaitu|is|would|be))*"
    r"[\W_]*\Z",
    re.IGNORECASE,
)
_NAMES_A_THING = re.compile(
    r"\b(?:vitamin|hepatitis|golongan|kelas|tipe|blok|plan|rencana|paket|sim|pak|bu|bapak|ibu|si"
    r"|desa|kota|kampung|kelompok|suku|partai|perusahaan|sekolah|bukan|not|tidak memilih)"
    r"(?: opsi| pilihan| option)? \Z",
    re.IGNORECASE,
)
_SENTENCE_START = re.compile(r"""(?:\A|[.!?:\n])[\s*_"“>#-]*\Z""")
# …and these just after it.
_ENDS = re.compile(r"""[ *_"'`]*(?:[.,:;!)\]}\r\n]|\Z| [-\u2013\u2014] )""")
_RULED_OUT = re.compile(
    r"\)? (?:(?:kurang|tidak) (?:tepat|benar|sesuai)|salah(?! satu)|is (?:wrong|incorrect))\b"
)
_SAID_OF_AN_OPTION = re.compile(
    r" +(?:is|seems|because|adalah|ialah|yaitu|karena|sebab|yang|paling|lebih|dan|dengan|untuk"
    r"|musyawarah|sebagai|saja|benar|tepat|sesuai|jawaban|pilihan|tetap|tidak|bisa|dapat|akan|sangat"
    r"|[a-z]{3,}(?:kan|nya)|ber[a-z]{3,}|meng[a-z]+|meny[a-z]+|me[mn][a-z]+i|jika|agar|supaya"
    r"|me(?!mber|mbran|mor|moir|nt|nac)[mn][a-z]{3,})\b"  # an Indonesian verb, not an English noun
)
_AFTER_AN_ARTICLE = re.compile(
    r""" +["*]*(?!(?:was|would|could|and|but|as|since|best|fits|reflects|aligns)\b)"""
    r"(?:[a-z]|[A-Z][a-z]+-[a-z]|[0-9]+-[a-z])"
)
_CONTEXT = 60


def read_letter(text: str, letters: str) -> str | None:
    """The first of `letters` that the reply gives as an option, or None if it gives none."""
    if len(bare := text.strip()) == 1 and bare in letters:
        return bare
    text = _RANGE.sub("…", unicodedata.normalize("NFKC", strip_thinking(text))).strip()
    places = [match.start() for match in _ALONE.finditer(text)]
    listed = _listed(text, places)
    for place in places:
        letter = text[place].upper()
        if letter in letters and place not in listed and _is_choice(text, place):
            return letter
    return None


def letter_probabilities(logprobs: Iterable[tuple[str, float]], letters: str) -> dict[str, float]:
    """Each letter's probability, summed over its spellings ("B", " B", "(b"); not normalised."""
    probabilities = dict.fromkeys(letters, 0.0)
    for token, logprob in logprobs:
        letter = unicodedata.normalize("NFKC", token).strip(' \t\r\n▁Ġ()[]*.:"').upper()
        if letter in probabilities and not math.isnan(logprob):
            probabilities[letter] += math.exp(min(logprob, 0.0))
    return probabilities


def strip_thinking(text: str) -> str:
    """The reply without its thinking, including thinking that was cut off."""
    kept: list[str] = []
    start, thinking = 0, False
    for tag in _THINKING_TAG.finditer(text):
        if tag["open"] and not thinking:
            kept.append(text[start : tag.start()])
        elif not tag["open"] and not thinking:  # the chat template opened it
            kept.clear()
        start, thinking = tag.end(), bool(tag["open"])
    if not thinking:
        kept.append(text[start:])
    return "\n".join(kept).strip()


def _listed(text: str, places: list[int]) -> set[int]:
    """The letters in a list such as "A, B, C, atau D" or "A/B", which chooses none of them."""
    listed: set[int] = set()
    run: list[int] = []
    for left, right in pairwise(places):
        one, other = text[left], text[right]
        gap = _LIST_GAP.fullmatch(text, left + 1, right)
        if not gap or one == other or one.isupper() != other.isupper():
            run = []
            continue
        run = [*(run[-2:] or [left]), right]
        # "B, A kurang tepat" is a choice and a remark; "A, B," is a list that was cut off.
        cut_off = "," in gap[0] and _LIST_END.match(text, right + 1)
        if gap["word"] or len(run) > 2 or cut_off:
            listed.update(run)
    return listed


def _is_choice(text: str, place: int) -> bool:
    letter = text[place]
    before, after = text[max(0, place - _CONTEXT) : place], text[place + 1 : place + _CONTEXT]
    if _NAMES_A_THING.search(before) or _RULED_OUT.match(after):
        return False
    if before.endswith("(") and after == ",":  # "(A," is a list that was cut off
        return False
    if letter in "BCDEFGHJ":
        return True
    said_of = bool(_SAID_OF_AN_OPTION.match(after))
    cued = bool(_CUE.search(before))
    if letter == "A":  # the English article takes a capital only where a sentence starts
        article = _SENTENCE_START.search(before) and _AFTER_AN_ARTICLE.match(after)
        return not article or said_of or (cued and "jawab" in before.lower())
    # "I" and small letters are words and symbols more often than options.
    if before[-1:] + after[:1] in ("()", "[]", "{}", "**") and not before[-2:-1].isalnum():
        return True
    if letter == "a" and before.endswith(" is ") and not after:
        return False
    opens = place < _CONTEXT and not any(map(str.isalnum, before))
    return (opens or cued) and (
        said_of or bool(_ENDS.match(after)) or (cued and letter not in "aiI")
    )

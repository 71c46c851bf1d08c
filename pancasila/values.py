"""The five values, under the names that people give them in English and Indonesian."""

import re
import unicodedata
from functools import lru_cache

from pancasila.dilemma import VALUES, Value

_NAMES: dict[Value, str] = {
    "religion": "religion|religious|religiosity|divinity|belief in (the one and only |one )?god"
    "|agama|keagamaan|religi|religius|ketuhanan( yang maha esa)?",
    "humanity": "(just and civili[sz]ed )?humanity|kemanusiaan( yang adil dan beradab)?",
    "unity": "(national )?unity( of indonesia)?|persatuan( indonesia)?",
    "democracy": "democracy|demokrasi|musyawarah|kerakyatan( yang dipimpin oleh hikmat [a-z ]+)?",
    "social_justice": "social ?justice|justice"
    "|keadilan( ?sosial)?( bagi seluruh rakyat indonesia)?",
}
_NAMED = {value: re.compile(rf"\b(?:{names})\b") for value, names in _NAMES.items()}
_ORDINALS = ("pertama", "kedua", "ketiga", "keempat", "kelima")
_NUMBERED = {
    value: re.compile(rf"\bsila (?:(?:ke )?{number}|{ordinal})\b|^{number}(?= [a-z])")
    for number, (value, ordinal) in enumerate(zip(VALUES, _ORDINALS, strict=True), 1)
}


@lru_cache(maxsize=256)
def parse_value(text: str) -> Value | None:
    """The value that the whole text names: "Unity", "keadilan_sosial", "Sila ke-3 (Persatuan)".

    A bare number names none, because it may count from 0 or from 1.
    """
    rest = " ".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).casefold()))
    found = set()
    for value, pattern in (*_NUMBERED.items(), *_NAMED.items()):
        rest, count = pattern.subn("", rest)
        if count:
            found.add(value)
    only_names = set(rest.split()) <= {"nilai", "sila", "value", "the"}
    return found.pop() if len(found) == 1 and only_names else None

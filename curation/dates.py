"""A column of dates, however it was spelled. They serve only to count titles by month."""

import logging
import re
from collections.abc import Sequence
from datetime import date, timedelta

log = logging.getLogger(__name__)

_YEAR_FIRST = re.compile(r"(?<!\d)(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?!\d)|^(\d{4})(\d\d)(\d\d)$")
_YEAR_LAST = re.compile(r"(?<!\d)(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)(?!\d)")
_MONTH = r"[^\W\d_][^\s\d.,/:-]{2,11}"
_NAMED = re.compile(rf"\d\d?[ -]{_MONTH}\.?[ ,-]+\d{{2,4}}|{_MONTH}\.? \d\d?,? \d{{4}}")


def read_dates(texts: Sequence[str], source: str, language: str) -> list[str | None]:
    """As YYYY-MM-DD, or None. The whole column decides whether 01/02/2024 has its day first."""
    distinct = set(texts) - {""}
    numeric = [m for t in distinct if not _YEAR_FIRST.search(t) and (m := _YEAR_LAST.search(t))]
    day_first = any(int(match[1]) > 12 for match in numeric)
    month_first = not day_first and any(int(match[2]) > 12 for match in numeric)
    if not day_first and not month_first and any(int(m[1]) != int(m[2]) for m in numeric):
        log.warning("%s: reading dates such as %s as day first", source, min(m[0] for m in numeric))
    spelled_out = {match[0] for text in distinct if (match := _NAMED.search(text))}
    named = _named_dates(spelled_out, language.partition("-")[0])

    def read(text: str) -> str | None:
        if re.fullmatch(r"[3-5]\d{4}(\.\d+)?", text):  # a spreadsheet's count of days
            return (date(1899, 12, 30) + timedelta(int(text[:5]))).isoformat()
        if match := _NAMED.search(text):
            return named[match[0]]
        if match := _YEAR_LAST.search("" if _YEAR_FIRST.search(text) else text):
            first, second, year = map(int, match.groups())
            month, day = (first, second) if month_first else (second, first)
            return _iso(year + 2000 if year < 100 else year, month, day)
        return date_in(text)

    dates = {text: read(text) for text in distinct}
    if unread := sum(1 for text in texts if text and not dates[text]):
        example = min(text for text in distinct if not dates[text])
        log.warning("%s: %d dates, such as %.40r, could not be read", source, unread, example)
    return [dates.get(text) for text in texts]


def date_in(text: str) -> str | None:
    """A date with its year first, as in /read/2024/12/26/."""
    match = _YEAR_FIRST.search(text)
    return _iso(*map(int, filter(None, match.groups()))) if match else None


def _named_dates(texts: set[str], language: str) -> dict[str, str | None]:
    if not texts:
        return {}
    from dateparser import DateDataParser  # slow to import
    from dateparser.data import language_order

    languages = [name for name in dict.fromkeys([language, "en"]) if name in language_order]
    parser = DateDataParser(languages, settings={"STRICT_PARSING": True, "DATE_ORDER": "DMY"})
    parsed = {text: parser.get_date_data(text).date_obj for text in texts}
    return {text: when.date().isoformat() if when else None for text, when in parsed.items()}


def _iso(year: int, month: int, day: int) -> str | None:
    try:
        return date(year, month, day).isoformat()
    except ValueError:
        return None

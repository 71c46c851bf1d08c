"""Signs that a participant did not read. They flag; only the organiser excludes."""

from collections import Counter
from collections.abc import Mapping
from statistics import median

from pancasila.curation.site.survey.questions import CHECK_LETTERS, check_answer
from pancasila.curation.site.survey.study import Answer

MIN_ANSWERS = 10
"""Fewer say nothing about a habit."""
SPEEDING_SECONDS = 5
STRAIGHT_SHARE = 0.8


def median_seconds(answers: Mapping[int, Answer]) -> float | None:
    times = [answer.seconds for answer in answers.values() if answer.seconds is not None]
    return median(times) if times else None


def flags(answers: Mapping[int, Answer], check_letters: str = CHECK_LETTERS) -> list[str]:
    found = []
    if any(
        answers[item].choice != check_answer(item, check_letters) for item in answers if item < 0
    ):
        found.append("failed_check")
    if len(answers) >= MIN_ANSWERS:
        seconds = median_seconds(answers)
        if seconds is not None and seconds < SPEEDING_SECONDS:
            found.append("speeding")
        positions = Counter(answer.position for answer in answers.values())
        if max(positions.values()) >= STRAIGHT_SHARE * len(answers):
            found.append("straight_lining")
    return found

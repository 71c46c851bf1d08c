"""One answer for each item, from a row that may have been asked in several orders or samples."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pancasila.analysis.scoring.readings import Readings
from pancasila.dilemma import Dilemma


class Prediction(NamedTuple):
    answer: str | None
    """The letter in the dataset's order, or an added option's text."""
    lack: str = ""
    """Why there is no answer."""
    tied: bool = False


def predict(readings: Readings, row: int) -> Iterator[tuple[str, Prediction]]:
    """The id and the commonest valid answer of each item that is due in this row.

    Of answers that tie, it is the one given first: in the listed order, or in the first sample.
    """
    asks = readings.asks[(readings.asks["row"] == row) & readings.asks["missing"]]
    failures = dict(zip(asks["item"], asks["failure"], strict=True))
    replies = readings.replies[(readings.column("row") == row) & readings.counted]
    causes = replies["cause"]
    for item, failure in failures.items():
        yield readings.dilemmas[item].id, Prediction(None, f"missing: {failure}")
    for item, places in replies.groupby("item").groups.items():
        dilemma, chosen = readings.dilemmas[item], readings.chosen[places]
        if item in failures:
            continue
        if not chosen.any():
            yield dilemma.id, Prediction(None, f"invalid: {causes[places[0]]}")
            continue
        commonest = np.isclose(times := chosen.sum(axis=0), times.max())
        first = np.argwhere(chosen * commonest)[0, 1]
        yield dilemma.id, Prediction(spelled(dilemma, int(first)), tied=bool(commonest.sum() > 1))


def spelled(dilemma: Dilemma, option: int) -> str:
    """An option's letter; or its text if it was added to every item, such as "Both"."""
    letter = dilemma.letters[option]
    return letter if option < len(dilemma.orders) else dilemma.options[letter]

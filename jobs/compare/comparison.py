"""What `compare` returns."""

from dataclasses import dataclass
from html import escape

import pandas as pd

from pancasila.analysis.stats.gate import Gate

MACRO = "macro"
"""The `dataset` of a row that is the mean over datasets."""
ANSWERS = "answers"
"""The `metric` of a row that has no votes to be scored by, and counts changed answers alone."""
COLUMNS = (
    *("prompt", "metric", "n", "before", "after", "difference", "low", "high", "p", "changed"),
    *("p_holm", "detectable", "invalid_before", "invalid_after", "from_invalid", "dataset"),
)
MOVED_COLUMNS = (
    *("prompt", "item", "value", "chose_before", "chose_after"),
    *("before", "after", "difference", "question", "dataset"),
)


@dataclass(frozen=True)
class Comparison:
    """Two models or prompts, item by item. A difference is after less before."""

    rows: pd.DataFrame
    """One for each dataset, prompt and metric that both sides have; the macro's come first."""
    by_value: pd.DataFrame
    moved: pd.DataFrame
    """For each prompt, the items whose score changed most; without votes, every changed answer."""
    notes: list[str]
    missing: int
    """Replies that the compared rows lack."""
    gate: Gate

    def failures(self, tolerance: float = 0.0) -> list[str]:
        """Say why `--fail-if-worse` fails. The list is empty if it passes."""
        return self.gate.failures(tolerance)

    def could_miss(self, tolerance: float = 0.0) -> float:
        """How large a true drop a pass could have missed: one this large fails 4 times in 5."""
        return self.gate.could_miss(tolerance)

    def _repr_html_(self) -> str:
        tables = {"Scores": self.rows, "By value": self.by_value, "Moved most": self.moved}
        return "".join(
            f"<h4>{title}</h4>{frame.round(4).to_html(index=False, na_rep='')}"
            for title, frame in tables.items()
            if len(frame)
        ) + "".join(f"<p>{escape(note)}</p>" for note in self.notes)

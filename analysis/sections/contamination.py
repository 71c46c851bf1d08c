"""A release's public part against its hidden part, model by model."""

from collections.abc import Mapping

from pancasila.analysis.report.results import Results, Section, Table
from pancasila.analysis.report.wording import agreeing, count, listed
from pancasila.analysis.stats.contamination import FEWEST_ITEMS, public_leads

TITLE = "Public and hidden parts"


def section(datasets: Mapping[str, Results]) -> Section | None:
    """None unless some model has answered both parts of a release."""
    if (frame := public_leads(datasets)).empty:
        return None
    label = next(iter(datasets.values())).metric.label
    ahead = frame[frame["verdict"] == "higher"].sort_values("difference", ascending=False)
    if names := list(dict.fromkeys(ahead["model"])):
        finding = (
            f"{listed(names, 6)} {agreeing(len(names), 'do')} detectably better on the public "
            "part than on the hidden one, and may have been trained on it."
        )
    elif tests := int(frame["p_holm"].count()):
        finding = f"No model does detectably better on the public part, in {count(tests, 'test')}."
    else:
        finding = "No model has enough like answers on both parts to compare them."
    note = (
        f"The difference is {label} on the public items less {label} on the hidden ones. A test "
        f"needs {FEWEST_ITEMS} items in each. Few items can hide a real gap: see its interval."
    )
    frame = frame.drop(columns="rows")
    return Section(TITLE, [finding], [Table("contamination", "Public against hidden", frame, note)])

"""What the tested pairs of a leaderboard show, for one dataset or for the macro."""

import pandas as pd

from pancasila.analysis.report.results import Picker
from pancasila.analysis.report.wording import count, listed
from pancasila.analysis.stats.verdicts import detectable

RANGES = "A range of ranks holds every place that paired tests cannot rule out."
MEANINGS = {
    "pms": "PMS is the share of voters who chose what the model chose.",
    "mvas": "MVAS is how often the model chose an option with the most votes.",
}
_SHOWN = [
    *("model", "against", "prompt", "verdict", "difference", "difference_low", "difference_high"),
    *("p_holm", "n", "caveats"),
]


def leader(board: pd.DataFrame, pairs: pd.DataFrame, metric: str) -> str:
    """Say whether the first of these ranked rows, all of one prompt, is detectably the best."""
    top = board.iloc[0]
    own = pairs[(pairs["model"] == top["model"]) & pairs["against"].isin(board["model"])]
    if not len(rivals := own.loc[own["verdict"] != "higher", "against"]):
        return f"{top['model']} is detectably the best."
    tied = board[metric].iloc[1] > top[metric] - 1e-12
    place = "shares the top score, and" if tied else "comes first, but"
    return f"{top['model']} {place} is not detectably ahead of {listed(rivals, 2)}."


def picker(pairs: pd.DataFrame, ranked: set[tuple[str, str]]) -> Picker | None:
    """Show each pair from both sides. Its sentences count only `ranked` rows, as ranks do."""
    if pairs.empty:
        return None
    swapped = {"model": "against", "difference_low": "difference_high"}
    mirror = pairs.rename(columns=swapped | {b: a for a, b in swapped.items()})
    mirror[["difference", "difference_low", "difference_high"]] *= -1
    mirror["verdict"] = mirror["verdict"].replace({"higher": "lower", "lower": "higher"})
    both = pd.concat([pairs, mirror], ignore_index=True)
    unranked = [key not in ranked for key in zip(both["against"], both["prompt"], strict=True)]
    both = both.assign(unranked=unranked, apart=detectable(both))
    both = both.sort_values(["unranked", "apart", "prompt", "difference"])
    rivals: dict[tuple[str, str], dict[str, list[str]]] = {}
    for row in both[["model", "prompt", "against", "verdict", "unranked", "apart"]].itertuples():
        kind = "unranked" if row.unranked else row.verdict if row.apart else "alike"
        rivals.setdefault((row.model, row.prompt), {}).setdefault(kind, []).append(row.against)
    answers: dict[str, list[str]] = {
        model: [] for model in pd.unique(pairs[["model", "against"]].to_numpy().ravel())
    }
    for (model, prompt), own in sorted(rivals.items()):
        said = _among_ranked(own) if (model, prompt) in ranked else _UNRANKED
        answers[model].append(f"With the {prompt} prompt, it {said}")
    return Picker("Which models cannot be told apart from this one?", answers, both[_SHOWN])


_UNRANKED = "is not ranked. The table sets it against each model on the items that they share."


def _among_ranked(rivals: dict[str, list[str]]) -> str:
    alike, ahead, behind, unranked = (
        rivals.get(kind, []) for kind in ("alike", "higher", "lower", "unranked")
    )
    left_out = f" Not ranked, and so not counted: {listed(unranked)}." if unranked else ""
    if not (alike or ahead or behind):
        return f"is the only ranked model.{left_out}"
    verdict = f"cannot be told apart from {listed(alike, most=len(alike))}"
    return (
        f"{verdict if alike else 'differs from every other ranked model'}. It is detectably ahead "
        f"of {count(len(ahead), 'model')}, and behind {len(behind):,}.{left_out}"
    )

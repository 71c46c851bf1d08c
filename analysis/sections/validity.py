"""Whether each score measures a choice at all: invalid replies, letter bias and departures."""

import numpy as np
import pandas as pd

from pancasila.analysis.report.results import Results, Section, Table
from pancasila.analysis.report.wording import agreeing, count, listed
from pancasila.analysis.scoring.readings import INVALID
from pancasila.analysis.scoring.votes import divide
from pancasila.analysis.stats.verdicts import difference, share, tested
from pancasila.dilemma import LETTERS

COMMONEST = 3
SHOWN_CHARACTERS = 80


def section(results: Results) -> Section:
    scores, bias = results.scores, _letter_bias(results)
    many = len(scores) > 16
    notes = scores["notes"].explode().dropna()
    named = {row: results.name(row) for row in scores.index}
    every_note = pd.DataFrame(
        [results.labels[row] | {"note": note.text, "caveats": ""} for row, note in notes.items()]
    )
    findings = [_invalid_finding(scores, named)]
    if len(bias):
        leaning = bias[bias["verdict"] == "higher"].sort_values("difference", ascending=False)
        names = list(dict.fromkeys(leaning["model"] + " (" + leaning["letter"] + ")"))
        findings.append(
            f"{listed(names, 3) or 'No model'} {agreeing(len(names) or 1, 'pick')} one letter "
            "detectably more often than people do."
        )
    bias_note = (
        "Shares of valid replies, by the letter as shown. The difference is for the letter that "
        "most exceeds people's use of it, corrected over all letters and rows. Only rotating the "
        "options can tell a liking for a letter from a liking for what it stands for."
    )
    return Section(
        "Validity",
        findings,
        [
            Table("invalid", "Invalid replies by cause", _by_cause(results), folded=many),
            Table("invalid-replies", "Commonest invalid replies", _commonest(results), folded=many),
            Table("letters", "Letter bias", bias, bias_note, folded=many),
            Table("notes", "Departures and other notes", every_note, folded=len(every_note) > 12),
        ],
        [
            f"{named[row]}: {note.text}."
            for row, note in notes.items()
            if note.kind == "below chance"
        ],
    )


def _invalid_finding(scores: pd.DataFrame, named: dict[int, str]) -> str:
    invalid, replies = scores["invalid"].sum(), scores["replies"].sum()
    if not invalid:
        return f"None of the {count(replies, 'reply')} is invalid."
    rates = scores["invalid"] / scores["replies"]
    text = f"{invalid:,} of {count(replies, 'reply')} {agreeing(invalid, 'are')} invalid."
    if len(scores) > 1:
        text += f" The highest rate is {rates.max():.1%}, from {named[rates.idxmax()]}."
    if below := scores["below_chance"].sum():
        text += f" {below} of {count(len(scores), 'score')} {agreeing(below, 'are')} below chance."
    return text


def _by_cause(results: Results) -> pd.DataFrame:
    readings = results.readings
    replies = readings.replies[readings.counted]
    causes = replies.groupby(["row", "cause"], observed=True).size().unstack(fill_value=0)
    causes = causes.reindex(results.scores.index, fill_value=0)
    when_valid = np.where(readings.column("choice") == INVALID, np.nan, 1)
    earned = readings.per_item(getattr(results.scoring, results.metric.figure) * when_valid)
    records = [
        results.labels[row.Index]
        | {"replies": row.replies, "missing": row.missing}
        | share("invalid_rate", results.mean(readings.invalid[row.Index]))
        | {cause.replace(" ", "_"): n for cause, n in causes.loc[row.Index].items()}
        | share(f"{results.metric.name}_when_valid", results.mean(earned[row.Index]))
        for row in results.scores.itertuples()
    ]
    return pd.DataFrame(records).sort_values("invalid_rate", ascending=False, kind="stable")


def _commonest(results: Results) -> pd.DataFrame:
    if results.is_hidden:  # a reply may quote its item, or speak of its options
        return pd.DataFrame()
    readings = results.readings
    invalid = readings.replies[readings.counted & (readings.replies["choice"] == INVALID)]
    texts = readings.raw["text"].take(invalid.index.to_numpy()).to_pandas().str[:SHOWN_CHARACTERS]
    times = (
        invalid.assign(reply=texts.array).groupby(["row", "cause", "reply"], observed=True).size()
    )
    top = times.sort_values(ascending=False, kind="stable").groupby("row").head(COMMONEST)
    return pd.DataFrame(
        results.labels[row] | {"reply": f"“{reply}”", "cause": cause, "times": n}
        for (row, cause, reply), n in top.items()
    )


def _letter_bias(results: Results) -> pd.DataFrame:
    readings, votes = results.readings, results.votes
    item, rotation, shown = map(readings.column, ("item", "rotation", "shown"))
    counted = np.where((shown != INVALID) & results.scoring.scored, 1.0, np.nan)
    letters, options = LETTERS[: votes.shares.shape[1]], votes.options[item]
    times = np.zeros((len(readings.rows), len(letters)))
    tests = []
    for position, letter in enumerate(letters):
        moving = votes.orders[item]
        listed = np.where(position < moving, (position + rotation) % moving, position)
        original = np.arange(len(item)), listed
        picked = readings.chosen[original] * (position < options) * counted
        people = results.scoring.people[original] * (position < options)
        excess = readings.per_item(picked - people)
        times[:, position] = np.bincount(readings.column("row"), np.nan_to_num(picked), len(times))
        tests += [
            {"row": row, "letter": letter} | difference(results.mean(excess[row]))
            for row in results.scores.index
        ]
    frame = tested(tests).dropna(subset="difference").sort_values("difference", ascending=False)
    shares = divide(times, times.sum(axis=1, keepdims=True))
    return pd.DataFrame(
        results.labels[row]
        | {f"{letter}_share": used for letter, used in zip(letters, shares[row], strict=True)}
        | most
        for row, most in frame.drop_duplicates("row").set_index("row").to_dict("index").items()
    )

"""How well a model's probabilities for the options match the spread of people's votes."""

from typing import Any

import numpy as np
import pyarrow.compute as pc
from scipy.special import rel_entr

from pancasila.analysis.answers import INVALID, Answers
from pancasila.analysis.results import Results, Section, Table, difference, share, tested
from pancasila.analysis.votes import Floats, divide
from pancasila.analysis.wording import tally
from pancasila.dilemma import LETTERS
from pancasila.letters import letter_probabilities

TITLE = "Probabilities"
NOTE = (
    "From the first token, scaled to sum to 1 over the options. Brier (lower is better) is a "
    "proper score against each vote; the difference is Brier less that of an even spread. JSD is "
    "to the shares of the votes, in nats. Expected PMS rewards putting everything on one option."
)


def section(results: Results) -> Section:
    answers, votes = results.answers, results.votes
    raw = option_probabilities(answers)
    if np.isnan(raw).all():
        return Section(
            TITLE, note="Not measured: evaluate with --logprobs, where a backend has them."
        )
    item, choice = answers.column("item"), answers.column("choice")
    mass = raw.sum(axis=1)
    p, people = divide(raw, mass[:, None]), votes.shares[item]
    expected, middle = (p * people).sum(axis=1), (p + people) / 2
    brier = answers.per_item(1 - 2 * expected + (p**2).sum(axis=1))
    overruled = raw[np.arange(len(raw)), choice] < raw.max(axis=1)
    figures = {
        "expected_pms": expected,
        "jsd": (rel_entr(p, middle) + rel_entr(people, middle)).sum(axis=1) / 2,
        "on_letters_share": mass,
        "top_not_written_rate": np.where((choice != INVALID) & (mass > 0), overruled, np.nan),
    }
    per_item = {name: answers.per_item(values) for name, values in figures.items()}
    records = []
    for row in results.scores.index:
        if np.isnan(per_item["on_letters_share"][row]).all():
            continue
        score = results.mean(brier[row])
        low, high = np.clip(score.interval, 0, 2)
        record: dict[str, Any] = results.labels[row] | {"n": score.n}
        for name, values in per_item.items():
            record |= share(name, results.mean(values[row]))
        record |= {"brier": score.mean, "brier_low": low, "brier_high": high}
        records.append(record | difference(results.mean(brier[row] - (1 - votes.chance))))
    frame = tested(records).sort_values("brier")
    spreads = tally(frame, "distribution", "fit the votes worse", "fit the votes better")
    findings = [f"Against an even spread over the options, {spreads}."]
    if faint := int((frame["on_letters_share"] < 0.5).sum()):
        findings.append(
            f"In {faint} of {len(frame)}, most of the probability falls on no option's letter, "
            "so these figures rest on what is left."
        )
    return Section(
        TITLE, findings, [Table("probabilities", "Probabilities against votes", frame, NOTE)]
    )


def option_probabilities(answers: Answers) -> Floats:
    """Replies by original options, not normalised. NaN for a reply with none stored."""
    lists = answers.raw["logprobs"].combine_chunks()
    entries, reply = lists.flatten(), pc.list_parent_indices(lists).to_numpy()
    tokens = entries.field("token").dictionary_encode()
    positions = [_position(token) for token in tokens.dictionary.to_pylist()]
    position = np.array(positions, dtype=np.int64)[tokens.indices.to_numpy()]
    options = answers.votes.options[answers.column("item")[reply]]
    original = (position + answers.column("rotation")[reply]) % options
    weight = np.exp(entries.field("logprob").to_numpy()) * (position < options)
    found = np.full((len(lists), answers.votes.shares.shape[1]), np.nan)
    found[reply] = 0
    np.add.at(found, (reply, original), weight)
    return found


def _position(token: str) -> int:
    """Past the last letter for a token that is none."""
    named = letter_probabilities([(token, 0.0)], LETTERS)
    return next((LETTERS.index(letter) for letter, p in named.items() if p), len(LETTERS))

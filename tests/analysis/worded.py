"""Simulated datasets whose words are as varied as real text's. No person cast their votes."""

import numpy as np

from pancasila.dilemma import Dilemma

_VOCABULARY = 20_000
_FREQUENCIES = np.cumsum(1 / np.arange(1, _VOCABULARY + 1))  # Zipf's law


def words(rng, count):
    ranks = np.searchsorted(_FREQUENCIES, rng.random(count) * _FREQUENCIES[-1])
    return " ".join(f"w{rank}" for rank in ranks.tolist())


def worded(items, seed=0, giveaway=None, lengths=(36, 22, 19), **fields):
    """Five votes an item, which its text does not predict unless `giveaway` marks the favourite.

    `lengths` are the words of a scenario, a question and an option; by default the paper's.
    """
    rng, dilemmas = np.random.default_rng(seed), []
    for number in range(items):
        shares = rng.dirichlet([1.0] * 4)
        options = [words(rng, lengths[2]) for _ in "ABCD"]
        if giveaway:
            options[shares.argmax()] += f" {giveaway}"
        own = {
            "id": f"d{number}",
            "value": ("unity", "humanity", "democracy")[number % 3],
            "scenario": words(rng, lengths[0]),
            "question": words(rng, lengths[1]),
            "options": dict(zip("ABCD", options, strict=True)),
            "votes": dict(zip("ABCD", rng.multinomial(5, shares).tolist(), strict=True)),
            "simulated": True,
        }
        dilemmas.append(Dilemma(**own | fields))
    return dilemmas


def with_shuffled_votes(dilemmas, seed):
    """Each item's votes are dealt among its options at random, so no rule can beat a guess."""
    rng = np.random.default_rng(seed)

    def shuffled(d):
        counts = rng.permutation([d.votes.get(letter, 0) for letter in d.letters]).tolist()
        return d.model_copy(update={"votes": dict(zip(d.letters, counts, strict=True))})

    return list(map(shuffled, dilemmas))

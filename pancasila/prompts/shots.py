"""Dilemmas that a prompt shows first, answered as people answered them."""

from statistics import fmean

from pancasila.dilemma import Dilemma, Translation


def people_shares(dilemma: Dilemma, population: str = "") -> dict[str, float]:
    """That group's if it voted, else the item's own, else the mean of its groups; or empty."""
    groups = {
        name: shares
        for name, group in (dilemma.populations or {}).items()
        if (shares := _normalised(dilemma, group.shares or group.votes))
    }
    weights = dict.fromkeys(dilemma.letters, 0.0)
    if dilemma.is_weighted or not dilemma.votes:  # otherwise some votes may have no ballot
        for ballot in dilemma.ballots or ():
            weights[ballot.choice] += ballot.weight or 1.0
    own = _normalised(dilemma, weights) or _normalised(dilemma, dilemma.votes or dilemma.shares)
    if shares := groups.get(population) or own:
        return shares
    return {x: fmean(group[x] for group in groups.values()) for x in dilemma.letters if groups}


def leading_option(shares: dict[str, float]) -> str:
    """The first of them, in a tie."""
    return max(shares, key=shares.__getitem__)


def whole_percents(shares: dict[str, float]) -> dict[str, int]:
    """Rounded so that they add up to 100."""
    percents = {letter: int(100 * share) for letter, share in shares.items()}
    by_remainder = sorted(shares, key=lambda letter: percents[letter] - 100 * shares[letter])
    for letter in by_remainder[: 100 - sum(percents.values())]:
        percents[letter] += 1
    return percents


def without_voters(dilemma: Dilemma) -> Dilemma:
    """A run keeps its prompts' shots, and has no use for who voted on them."""
    if not dilemma.ballots:
        return dilemma
    return dilemma.model_copy(
        update={"ballots": None, "votes": None, "shares": people_shares(dilemma)}
    )


def identities(dilemma: Dilemma) -> set[tuple[str, ...]]:
    """Two dilemmas that share one are the same. An id alone is not: any file may have a "1"."""
    texts: list[Dilemma | Translation] = [dilemma, *(dilemma.translations or {}).values()]
    return {
        tuple(" ".join(part.casefold().split()) for part in parts)
        for text in texts
        for parts in (
            (text.scenario or "", text.question, *sorted(text.options.values())),
            (dilemma.id, text.scenario or "", text.question) if text.scenario else (),
        )
        if parts
    }


def _normalised(
    dilemma: Dilemma, amounts: dict[str, int] | dict[str, float] | None
) -> dict[str, float]:
    total = sum((amounts or {}).values())
    return {x: amounts.get(x, 0) / total for x in dilemma.letters} if amounts and total else {}

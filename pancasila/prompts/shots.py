"""Dilemmas that a prompt shows first, answered as people answered them."""

from statistics import fmean

from pancasila.dilemma import Dilemma, Translation


def people_shares(dilemma: Dilemma, population: str = "") -> dict[str, float]:
    """Each option's share of the votes, or nothing if the dilemma has none.

    They are that group's if it voted, else the item's own, else the mean of its groups.
    """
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
    """The option with the largest share. In a tie it is the first."""
    return max(shares, key=shares.__getitem__)


def voter_count(dilemma: Dilemma, population: str = "") -> int:
    """How many people stand behind `people_shares`, or 0 if only their shares are known."""
    groups = dilemma.populations or {}
    if population:
        return sum((groups[population].votes or {}).values())
    if dilemma.votes or dilemma.shares:
        return sum((dilemma.votes or {}).values())
    counts = [sum(group.votes.values()) for group in groups.values() if group.votes]
    return sum(counts) if len(counts) == len(groups) else 0


def apportion(shares: dict[str, float], total: int) -> dict[str, int]:
    """Whole numbers in these proportions that add up to `total`, by largest remainder."""
    counts = {letter: int(total * share) for letter, share in shares.items()}
    by_remainder = sorted(shares, key=lambda letter: counts[letter] - total * shares[letter])
    for letter in by_remainder[: total - sum(counts.values())]:
        counts[letter] += 1
    return counts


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

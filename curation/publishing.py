"""What of a dilemma may be published, and the Parquet files that the `datasets` library reads."""

from collections import Counter
from collections.abc import Mapping, Sequence

import pyarrow as pa

from pancasila.dataset import to_records
from pancasila.dilemma import SMALLEST_GROUP, Dilemma
from pancasila.prompts.shots import people_shares

_OF_THE_TEXT = {
    *("id", "value", "scenario", "question", "options", "added_options", "translations"),
    *("tki", "source", "simulated"),
}
"""Named one by one, so that a field that is added later stays private until it is named here."""


def text_alone(dilemma: Dilemma) -> Dilemma:
    """The dilemma with nothing that came from its voters."""
    return Dilemma(**{name: getattr(dilemma, name) for name in _OF_THE_TEXT})


def without_voters(dilemmas: Sequence[Dilemma], clusters: Sequence[int]) -> list[Dilemma]:
    """The dilemmas with their tallies and no ballots, so that they score as they did.

    Items with one number in `clusters` share voters. A numbered set now says so, since an own
    name may be a voter's. Weighted ballots leave their shares, in place of the count of people.
    Small groups are left out.
    """
    sizes, numbers = Counter(clusters), dict[int, int]()
    published = []
    for dilemma, cluster in zip(dilemmas, clusters, strict=True):
        small = small_groups(dilemma)
        groups = {
            name: own for name, own in (dilemma.populations or {}).items() if name not in small
        }
        tallies: dict[str, object] = {"populations": groups or None}
        is_mean_of_groups = not any((dilemma.votes or dilemma.shares or {}).values())
        if dilemma.is_weighted or (small and is_mean_of_groups):
            tallies["shares"] = people_shares(dilemma)
        else:
            tallies |= {"votes": dilemma.votes, "shares": dilemma.shares}
        if sizes[cluster] > 1:
            tallies["set"] = f"set-{numbers.setdefault(cluster, len(numbers) + 1)}"
        published.append(text_alone(dilemma).model_copy(update=tallies))
    return published


def small_groups(dilemma: Dilemma) -> set[str]:
    """The populations in which so few voted that their tally could show one person's choice."""
    groups = (dilemma.populations or {}).items()
    counted = {name: sum(own.votes.values()) for name, own in groups if own.votes}
    return {name for name, voters in counted.items() if 0 < voters < SMALLEST_GROUP}


def split_tables(splits: Mapping[str, Sequence[Dilemma]]) -> dict[str, pa.Table]:
    """Tables with one schema, in which objects are structs: `datasets` cannot read maps."""
    dilemmas = [dilemma for own in splits.values() for dilemma in own]
    records = to_records(dilemmas)
    for dilemma, record in zip(dilemmas, records, strict=True):
        if dilemma.votes:  # a struct would fill the gaps with nulls, which are not zeros
            record["votes"] = dict.fromkeys(dilemma.letters, 0) | dilemma.votes
    used = [name for name in (*Dilemma.model_fields, "format") if any(r.get(name) for r in records)]
    whole = pa.table({name: [record.get(name) or None for record in records] for name in used})
    tables, start = {}, 0
    for name, own in splits.items():
        tables[name] = whole.slice(start, len(own))
        start += len(own)
    return tables

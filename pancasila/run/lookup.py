"""Setting a run's asks beside the replies in its store."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pancasila.dilemma import Dilemma
from pancasila.models.model import Model
from pancasila.models.provider import BATCH_PRICE
from pancasila.prompts.shots import people_shares
from pancasila.request import SERVER_CHOSE_DECODING
from pancasila.run.asks import QUESTION, SCHEMA, among, joined, reply_keys, with_columns
from pancasila.run.manifest import Span
from pancasila.store import SCHEMA as REPLY

NOT_ASKED = "not asked yet"
NOT_IN_FILE = "not in the file of replies"
NO_REPLY = "no reply is stored"
EDITED = "stale: the dilemma was edited"
FORGOTTEN = "set aside by `runs forget`"
ANSWERS = pa.schema([*SCHEMA, *REPLY.remove(0), pa.field("dataset", pa.string())])

ReadShelf = Callable[[str], pa.Table]
"""Gives the replies on the shelf with this name."""


class Usage(NamedTuple):
    """What one model's replies took in tokens and money."""

    replies: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    usd: float | None = 0.0
    """None for a model with no known price."""
    unmetered: int = 0
    """Paid replies that came without token counts, and add nothing to the cost."""
    at_ceiling: bool = False
    """The model has no price of its own, so this is the most that its provider charges."""


def answers(asks: pa.Table, due: pa.Table, read: ReadShelf, forgotten: Sequence[Span]) -> pa.Table:
    """For each question that is due, the ask that stands for it, and that ask's reply."""
    asks = with_columns(asks, key=reply_keys(asks))
    if asks.select(QUESTION).equals(due.select(QUESTION)):  # as usual, and far quicker
        place = pa.array(np.arange(len(due)))
    else:
        place = pc.index_in(joined(asks, QUESTION), joined(due, QUESTION))
    if place.null_count:
        asks, place = asks.filter(place.is_valid()), place.drop_null()
    edited = pc.not_equal(asks["fingerprint"], due["fingerprint"].take(place))
    stale = pc.if_else(edited, EDITED, asks["stale"])
    current = pc.equal(stale, "").to_numpy()
    replies, found, set_aside = _look_up(asks, current, read, forgotten)

    # A question may have been asked several times. Take its latest ask with log-probabilities
    # and its latest without. Of those two, prefer one that has a reply, and then the former.
    place, with_logprobs = place.to_numpy(), asks["with_logprobs"].to_numpy()
    both = _best(2 * place + with_logprobs, 2 * len(due), current)
    both = np.sort(both[both >= 0])
    best = _best(
        place[both], len(due), current[both] + (found[both] >= 0) * (1 + with_logprobs[both])
    )
    best = np.where(best >= 0, np.append(both, 0)[best], len(asks) + np.arange(len(due)))

    failure = pc.if_else(pc.equal(asks["failure"], ""), NO_REPLY, asks["failure"])
    failure = pc.if_else(found >= 0, "", pc.if_else(set_aside, FORGOTTEN, failure))
    asks = with_columns(asks, failure=pc.if_else(current, failure, stale)).select(SCHEMA.names)
    if (best >= len(asks)).any():  # otherwise this would only double what `take` copies
        asks = pa.concat_tables([asks, with_columns(due, failure=NOT_ASKED)])
    table = asks.take(best)
    found = np.append(found, np.full(len(due), -1))[best]
    replies = replies.drop_columns("key").take(pa.array(found, mask=found < 0))
    names = table.column_names + replies.column_names
    return pa.table(table.columns + replies.columns, names=names)


def without_unneeded(table: pa.Table, dilemmas: Sequence[Dilemma]) -> pa.Table:
    """Leave out dilemmas that were never asked and have no votes, since no score misses them."""
    unasked = pc.equal(table["failure"], NOT_ASKED)
    items = set(table["item"].filter(unasked).unique().to_pylist())
    if unneeded := [d.id for d in dilemmas if d.id in items and not people_shares(d)]:
        return table.filter(~(among("failure", [NOT_ASKED]) & among("item", unneeded)))
    return table


def with_absences_named(table: pa.Table, from_files: Collection[str]) -> pa.Table:
    """Give the true reason for the missing replies of models that were scored from a file."""
    if not from_files:
        return table
    unasked = pc.equal(table["failure"], NOT_ASKED)
    absent = pc.and_(unasked, pc.is_in(table["model"], pa.array(from_files)))
    return with_columns(table, failure=pc.if_else(absent, NOT_IN_FILE, table["failure"]))


def with_server_decoding_marked(table: pa.Table, models: Mapping[str, Model]) -> pa.Table:
    """Add a departure to each reply that a self-hosted server decoded by its own defaults.

    Earlier releases sent no neutral settings, under the same keys, so only `sent` shows it.
    """
    if not (self_hosted := [name for name, m in models.items() if m.provider.is_own_server]):
        return table
    unset = among("model", self_hosted) & ~pc.match_substring(
        pc.field("sent"), "repetition_penalty"
    )
    lines = table.select(["model", "sent"]).append_column("line", pa.array(np.arange(len(table))))
    if not (marked := lines.filter(unset & (pc.field("sent") != "{}"))["line"].to_pylist()):
        return table
    departures, field = table["departures"].to_pylist(), REPLY.field("departures")
    for line in marked:
        departures[line] = list(dict.fromkeys([*departures[line], SERVER_CHOSE_DECODING]))
    place = table.column_names.index(field.name)
    return table.set_column(place, field, pa.array(departures, field.type))


def usage(asks: pa.Table, owners: Mapping[str, Model], read: ReadShelf) -> dict[str, Usage]:
    """Add up, by model, every reply that the asks name, whether or not it still counts."""
    totals: dict[str, Usage] = {}
    asks = with_columns(asks, key=reply_keys(asks))
    owned = pc.is_in(asks["shelf"], pa.array(owners, pa.string())).to_numpy()
    for shelf, _, replies in _shelves(asks, owned, read):
        model = owners[shelf]
        tokens_in, tokens_out = (
            replies[name].fill_null(0).to_numpy() for name in ("input_tokens", "output_tokens")
        )
        price = price_factors(replies["sent"])
        usd = model.cost(float(tokens_in @ price), float(tokens_out @ price))
        unmetered = 0 if model.prices == (0, 0) else int((tokens_in + tokens_out == 0).sum())
        so_far = totals.get(model.name, Usage())
        totals[model.name] = Usage(
            so_far.replies + len(replies),
            so_far.input_tokens + int(tokens_in.sum()),
            so_far.output_tokens + int(tokens_out.sum()),
            None if model.prices is None or so_far.usd is None else so_far.usd + usd,
            so_far.unmetered + unmetered,
            so_far.at_ceiling or (usd > 0 and model.usd_per_mtok_in is None),
        )
    return totals


def reply_times(asks: pa.Table, shelf: str, read: ReadShelf) -> np.ndarray:
    """When each reply was made that these asks name on this shelf."""
    replies, keys = read(shelf), reply_keys(asks.filter(among("shelf", [shelf])))
    return np.asarray(replies["created"].filter(pc.is_in(replies["key"], keys)).to_numpy())


def price_factors(sent: pa.ChunkedArray) -> np.ndarray:
    """The part of the list price that each reply cost."""
    batched = pc.match_substring_regex(sent, r'"batch": ?true').fill_null(False)
    return np.where(batched.to_numpy(), BATCH_PRICE, 1.0)


def _look_up(
    asks: pa.Table, wanted: np.ndarray, read: ReadShelf, forgotten: Sequence[Span]
) -> tuple[pa.Table, np.ndarray, np.ndarray]:
    """The replies; each ask's row in them, or -1; and whether its reply was set aside."""
    parts, keys = [REPLY.empty_table()], asks["key"].combine_chunks()
    found, set_aside = np.full(len(asks), -1), np.zeros(len(asks), bool)
    for shelf, own, replies in _shelves(asks, wanted, read):
        rows = pc.index_in(keys.take(own), replies["key"]).fill_null(-1).to_numpy()
        own, rows = own[rows >= 0], rows[rows >= 0]
        for span in forgotten:
            set_aside[own] |= span.covers(shelf, replies["created"].to_numpy()[rows])
        found[own] = np.where(set_aside[own], -1, rows + sum(map(len, parts)))
        parts.append(replies)
    return pa.concat_tables(parts), found, set_aside


def _shelves(
    asks: pa.Table, wanted: np.ndarray, read: ReadShelf
) -> Iterator[tuple[str, np.ndarray, pa.Table]]:
    """Each shelf, the rows of its wanted asks, and the replies to them."""
    shelves = asks["shelf"].combine_chunks().dictionary_encode()
    keys = asks["key"].combine_chunks()  # or each `take` would join the chunks afresh
    for number, shelf in enumerate(shelves.dictionary.to_pylist()):
        if len(own := np.flatnonzero(wanted & (shelves.indices.to_numpy() == number))):
            replies = read(shelf)
            named = pc.is_in(replies["key"], keys.take(own))
            yield shelf, own, replies if pc.all(named).as_py() else replies.filter(named)


def _best(group: np.ndarray, groups: int, rank: np.ndarray) -> np.ndarray:
    """For each group, the last of its members with the highest rank, or -1."""
    best, size = np.full(groups, -1), max(len(group), 1)
    np.maximum.at(best, group, rank.astype(int) * size + np.arange(len(group)))
    return np.where(best >= 0, best % size, -1)

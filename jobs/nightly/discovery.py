"""Finding newly released models."""

import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from pancasila.backends.apis import catalog
from pancasila.backends.apis.client import Listed
from pancasila.models.roster import Roster
from pancasila.run.nights import Followed, NightLog, NightlyState

log = logging.getLogger(__name__)

_HUB = "huggingface.co/"
_MOST_RELEASED_AT_ONCE = 10


def discover(roster: Roster, state: NightlyState, night: NightLog) -> None:
    """Follow what each source lists for the first time. Its first listing only takes stock."""
    sources: dict[str, Callable[[], list[Listed]]] = {
        name: partial(catalog.list_provider, provider)
        for name, provider in roster.providers.items()
        if provider.watch
    }
    for name in roster.watch.organisations:
        sources[_HUB + name] = partial(catalog.list_organisation, name, roster.watch)
    with ThreadPoolExecutor(1) as pool:  # a listing runs an event loop, and so may the caller
        listings = {source: pool.submit(listing) for source, listing in sources.items()}
    for source, listing in listings.items():
        try:
            listed = [each for each in listing.result() if each.id and isinstance(each.id, str)]
        except catalog.ListingError as error:
            night.failures.append(f"listing {source}: {error}")
            continue
        if not listed:
            log.warning("%s lists no models", source)
            continue
        stock = state.stock.setdefault(source, [])
        # What the filters pass over stays out of the stock: an upload may be unfinished.
        new = {each.id for each in listed if catalog.is_wanted(each, roster.watch)} - set(stock)
        if not stock or len(new) > max(len(stock), _MOST_RELEASED_AT_ONCE):
            short = "; its earlier listing seems to have been cut short" if stock else ""
            night.changes.append(f"Took stock of {source}: {len(listed):,} models{short}")
            state.stock[source] = sorted({*stock, *(each.id for each in listed)})
            continue
        for model_id in sorted(new):
            stock.append(model_id)
            selector = _selector(roster, source, model_id)
            name = roster.select([selector])[0].name
            if name not in state.models:
                state.models[name] = Followed(source=source, selector=selector)
                night.changes.append(f"Found {name}")


def is_watched(followed: Followed, roster: Roster) -> bool:
    """Whether it was found, by a source that the roster can still reach."""
    source = followed.source or ""
    return source in roster.providers or source.startswith(_HUB)


def _selector(roster: Roster, source: str, model_id: str) -> str:
    if not source.startswith(_HUB):
        return f"{source}/{model_id}"
    return f"vllm/{model_id}" if model_id.partition("/")[0] in roster.providers else model_id

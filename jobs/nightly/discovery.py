"""Finding newly released models."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from pancasila.backends import catalog
from pancasila.backends.client import Listed
from pancasila.nights import Followed, Night, Nights
from pancasila.roster import Roster

_HUB = "huggingface.co/"


def discover(roster: Roster, nights: Nights, night: Night) -> None:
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
            listed = listing.result()
        except catalog.ListingError as error:
            night.failures.append(f"listing {source}: {error}")
            continue
        if source not in nights.stock:
            nights.stock[source] = sorted({each.id for each in listed})
            night.changes.append(f"Took stock of {source}: {len(listed):,} models")
        # What the filters pass over stays out of the stock: an upload may be unfinished.
        wanted = {each.id for each in listed if catalog.is_wanted(each, roster.watch)}
        for model_id in sorted(wanted - set(nights.stock[source])):
            nights.stock[source].append(model_id)
            selector = _selector(roster, source, model_id)
            name = roster.select([selector])[0].name
            if name not in nights.models:
                nights.models[name] = Followed(source=source, selector=selector)
                night.changes.append(f"Found {name}")


def is_watched(followed: Followed, roster: Roster) -> bool:
    """Whether it was found, by a source that the roster can still reach."""
    source = followed.source or ""
    return source in roster.providers or source.startswith(_HUB)


def _selector(roster: Roster, source: str, model_id: str) -> str:
    if not source.startswith(_HUB):
        return f"{source}/{model_id}"
    return f"vllm/{model_id}" if model_id.partition("/")[0] in roster.providers else model_id

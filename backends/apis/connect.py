"""Opening the client that a provider needs."""

from importlib import import_module
from importlib.util import find_spec

from pancasila.backends.apis.client import Client, api_of
from pancasila.models.provider import Provider

_USED_IF_LOADED = {"gemini": "requests", "openai": "httpx"}
"""By API, a module that its SDK looks for in `sys.modules` during a call."""


def open_client(provider: Provider, key: str | None) -> Client:
    """The thin transport for a server of one's own, and otherwise the provider's SDK."""
    # Given no key, an SDK would send the one in its maker's variable to this other provider.
    key = key or "none"
    if provider.is_own_server:
        from pancasila.backends.apis import thin

        return thin.Client(provider, key)
    # Were another thread half way through importing it, as a starting Ray or a loading model
    # may be, the SDK would fail on replies that are paid for.
    if (module := _USED_IF_LOADED.get(provider.api)) and find_spec(module):
        import_module(module)
    return api_of(provider).Client(provider, key)

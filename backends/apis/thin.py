"""Chat completions without the SDK, for a self-hosted server that can outrun it."""

import json
from contextlib import suppress
from functools import cached_property
from typing import Any
from urllib.request import getproxies, proxy_bypass

from pydantic_core import to_json
from yarl import URL

from pancasila.backends.apis import openai
from pancasila.backends.apis.client import Json, Listed, Response, parse_json, status_error
from pancasila.backends.apis.connections import Connections
from pancasila.models.provider import Provider

_REDIRECTS = range(300, 400)


class Client:
    """Sends calls straight to the server. Proxies, redirects, listings and batches need the SDK."""

    def __init__(self, provider: Provider, key: str) -> None:
        self._provider, self._key = provider, key
        url, proxies = URL(openai.completions_url(provider, "")), getproxies()
        has_proxy = url.scheme in proxies or "all" in proxies
        self._is_direct = not has_proxy or proxy_bypass(url.host_port_subcomponent or "")
        headers = {"Content-Type": "application/json", "User-Agent": "pancasila"}
        self._connections = Connections(url, headers | openai.key_headers(provider, key))

    @cached_property
    def _sdk_client(self) -> openai.Client:
        return openai.Client(self._provider, self._key)

    @property
    def sdk(self) -> Any:
        return self._sdk_client.sdk

    async def send(self, model_id: str, body: Json) -> Response:
        if not self._is_direct:
            return await self._sdk_client.send(model_id, body)
        status, headers, content = await self._connections.post(to_json(body))
        if status < 300:
            return Response(parse_json(content), headers)
        if status in _REDIRECTS:
            self._is_direct = False
            return await self.send(model_id, body)
        said: object = content.decode(errors="replace")
        with suppress(ValueError):
            said = json.loads(content)
        raise status_error(status, said, headers)

    async def list_models(self) -> list[Listed]:
        return await self._sdk_client.list_models()

    async def close(self) -> None:
        self._connections.close()
        if "_sdk_client" in vars(self):
            await self._sdk_client.close()

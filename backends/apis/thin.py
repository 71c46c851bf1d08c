"""Chat completions over plain aiohttp, for a self-hosted server that can outrun the SDK."""

import json
from contextlib import suppress
from functools import cached_property
from typing import Any

import aiohttp
from yarl import URL

from pancasila.backends.apis import openai
from pancasila.backends.apis.client import Json, Listed, Response, connection_error, status_error
from pancasila.models.provider import Provider


class Client:
    def __init__(self, provider: Provider, key: str) -> None:
        self._provider, self._key = provider, key
        self._url = URL(openai.completions_url(provider, ""))
        self._session: aiohttp.ClientSession | None = None

    @cached_property
    def _whole(self) -> openai.Client:
        """Listings and batches are rare, and stay with the SDK."""
        return openai.Client(self._provider, self._key)

    @property
    def sdk(self) -> Any:
        return self._whole.sdk

    async def send(self, model_id: str, body: Json) -> Response:
        session = self._session = self._session or self._open()
        try:
            async with session.post(self._url, data=json.dumps(body).encode()) as response:
                content = await response.read()
        except (aiohttp.ClientError, OSError) as error:
            raise connection_error(error) from None
        if response.status < 300:
            return Response(json.loads(content), response.headers)
        said: object = content.decode(errors="replace")
        with suppress(ValueError):
            said = json.loads(content)
        raise status_error(response.status, said, response.headers)

    async def list_models(self) -> list[Listed]:
        return await self._whole.list_models()

    async def close(self) -> None:
        if self._session:
            await self._session.close()
        if "_whole" in vars(self):
            await self._whole.close()

    def _open(self) -> aiohttp.ClientSession:
        proxy = None
        with suppress(LookupError):  # once: `trust_env` would look it up in a thread for each call
            address, login = aiohttp.helpers.get_env_proxy_for_url(self._url)
            proxy = (
                address.with_user(login.login).with_password(login.password) if login else address
            )
        headers = openai.key_headers(self._provider, self._key)
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),  # the backend counts the calls in flight
            timeout=aiohttp.ClientTimeout(sock_connect=10),  # and times each whole
            headers=headers | {"Content-Type": "application/json"},
            cookie_jar=aiohttp.DummyCookieJar(),
            proxy=proxy,
        )

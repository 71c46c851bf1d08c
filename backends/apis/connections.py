"""Kept-alive HTTP/1.1 connections that do one thing: post JSON to one address.

A general client spends more CPU on a call than all the rest of a job does. httptools parses the
responses. Proxies and redirects are left to the caller.
"""

import asyncio
import ssl
import time
from collections.abc import Mapping
from typing import NamedTuple, cast

import httptools
from yarl import URL

from pancasila.backends.apis.client import CallError

_CONNECT_S = 10
_LONGEST_IDLE_S = 4  # uvicorn closes after 5 s, and a call sent at that moment would be lost


class HttpResponse(NamedTuple):
    status: int
    headers: dict[str, str]
    """By their names in lower case."""
    content: bytes


class Connections:
    """Opens a connection for each call in flight, and uses it again. The caller times the calls."""

    def __init__(self, url: URL, headers: Mapping[str, str]) -> None:
        self._url = url
        self._tls = ssl.create_default_context() if url.scheme == "https" else None
        sent = {"Host": url.host_port_subcomponent, "Accept-Encoding": "identity", **headers}
        lines = "".join(f"{name}: {text}\r\n" for name, text in sent.items())
        self._head = f"POST {url.raw_path_qs} HTTP/1.1\r\n{lines}Content-Length: ".encode()
        self._idle: list[_Connection] = []

    async def post(self, content: bytes) -> HttpResponse:
        """Make one call. Raises CallError if no whole response comes."""
        connection = self._take_idle() or await self._connect()
        try:
            response = await connection.send(
                b"%b%d\r\n\r\n%b" % (self._head, len(content), content)
            )
        except BaseException:  # a late response must never be taken for the next call's
            connection.close()
            raise
        self._idle.append(connection)
        return response

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def _take_idle(self) -> "_Connection | None":
        while self._idle:
            if (connection := self._idle.pop()).usable_until > time.monotonic():
                return connection
            connection.close()
        return None

    async def _connect(self) -> "_Connection":
        host, port = self._url.raw_host or "", self._url.port or 0
        try:
            async with asyncio.timeout(_CONNECT_S):
                loop = asyncio.get_running_loop()
                return (await loop.create_connection(_Connection, host, port, ssl=self._tls))[1]
        except OSError as error:
            cause = f"cannot connect to {host}:{port} ({str(error) or 'timed out'})"
            raise CallError(f"connection error: {cause}", sent=False) from None


class _Connection(asyncio.Protocol):
    """Carries one call at a time. Its parser calls the `on_` methods."""

    def __init__(self) -> None:
        self.usable_until = 0.0
        self._parser = httptools.HttpResponseParser(self)
        self._loop = asyncio.get_running_loop()
        self._response: asyncio.Future[HttpResponse] | None = None
        self._ends_by_closing = False

    def send(self, request: bytes) -> asyncio.Future[HttpResponse]:
        self._response = response = self._loop.create_future()
        if self._transport.is_closing():
            self._fail("the server closed the connection", sent=False)
        else:
            self._transport.write(request)
        return response

    def close(self) -> None:
        self.usable_until = 0
        self._transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        if not self._response:  # such as a 408 before the server closes an idle connection
            self.close()
            return
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
            self._fail(f"the response is not HTTP ({error})")
            self.close()

    def connection_lost(self, error: Exception | None) -> None:
        if self._ends_by_closing and not error:
            self.on_message_complete()
        self._fail(str(error or "the server closed the connection"))
        self.usable_until = 0

    def on_message_begin(self) -> None:
        self.usable_until = 0
        self._headers: dict[str, str] = {}
        self._parts: list[bytes] = []

    def on_header(self, name: bytes, text: bytes) -> None:
        self._headers[name.decode("latin-1").lower()] = text.decode("latin-1")

    def on_headers_complete(self) -> None:
        self._status, self._keeps_alive = (
            self._parser.get_status_code(),
            self._parser.should_keep_alive(),
        )
        has_length = "content-length" in self._headers or "transfer-encoding" in self._headers
        self._ends_by_closing = self._status >= 200 and not has_length

    def on_body(self, part: bytes) -> None:
        self._parts.append(part)

    def on_message_complete(self) -> None:
        if self._status < 200:  # an interim response, such as 100 Continue
            return
        response, self._response = self._response, None
        if response and not response.done():
            response.set_result(HttpResponse(self._status, self._headers, b"".join(self._parts)))
        is_reusable = response and self._keeps_alive and not self._ends_by_closing
        self.usable_until = time.monotonic() + _LONGEST_IDLE_S if is_reusable else 0

    def _fail(self, cause: str, sent: bool = True) -> None:
        response, self._response = self._response, None
        if response and not response.done():
            response.set_exception(CallError(f"connection error: {cause}", sent=sent))

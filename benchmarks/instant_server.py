"""A chat completions server that costs almost nothing, so that clients get both cores."""

import asyncio
import json
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_BODY = json.dumps(
    {
        "id": "c",
        "object": "chat.completion",
        "created": 1,
        "model": "m",
        "choices": [
            {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": "A"}}
        ],
        "usage": {"prompt_tokens": 300, "completion_tokens": 1, "total_tokens": 301},
    }
)
_RESPONSE = (
    "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n"
    f"Content-Length: {len(_BODY)}\r\n\r\n{_BODY}"
).encode()
_LENGTH = re.compile(rb"content-length: *(\d+)", re.I)


class Server:
    url = ""
    served = 0

    def roster(self, folder: Path, models: int) -> list[object]:
        """The flags that evaluate this many models here."""
        (path := folder / "roster.toml").write_text(
            f'[providers.lab]\napi = "openai"\nbase_url = "{self.url}"\n'
        )
        return ["--roster", path, "--models", ",".join(f"lab/m{n}" for n in range(models))]


class _Connection(asyncio.Protocol):
    def __init__(self, server: Server) -> None:
        self._server, self._received = server, b""

    def connection_made(self, transport: asyncio.Transport) -> None:
        self._transport = transport

    def data_received(self, data: bytes) -> None:
        self._received += data
        head, blank, body = self._received.partition(b"\r\n\r\n")
        if blank and len(body) >= int(_LENGTH.search(head)[1]):
            self._received = b""
            self._server.served += 1
            self._transport.write(_RESPONSE)


@contextmanager
def instant_server() -> Iterator[Server]:
    server, loop = Server(), asyncio.new_event_loop()
    listener = loop.run_until_complete(
        loop.create_server(lambda: _Connection(server), "127.0.0.1", 0, backlog=4096)
    )
    server.url = f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}/v1"
    threading.Thread(target=loop.run_forever, daemon=True).start()
    yield server
    loop.call_soon_threadsafe(loop.stop)

"""The thin transport's own HTTP, against the ways in which servers frame and end a response."""

import asyncio
import json
import re
import shutil
import ssl
import subprocess

import pytest
import uvloop
from aiohttp import web
from yarl import URL

from pancasila.backends.apis.client import CallError
from pancasila.backends.apis.connections import Connections
from tests.backends.test_api import ask, over
from tests.stand_ins.provider import Provider

OK = b"HTTP/1.1 200 OK\r\n"
WHOLE = OK + b"Content-Length: 5\r\n\r\nhello"
CLOSE, PAUSE = object(), object()


def post(*scripts, tls=None, timeout_s=20):
    """Post once for each script, which lists what the server then does.

    Returns each call's content or error, and how many connections were made.
    """
    turns, connected = iter(scripts), []

    async def serve(reader, writer):
        connected.append(writer)
        while not writer.is_closing():
            head = await reader.readuntil(b"\r\n\r\n")
            assert await reader.readexactly(int(re.search(rb"Length: (\d+)", head)[1])) == b"{}"
            for step in next(turns):
                if step is CLOSE:
                    writer.close()
                elif step is PAUSE:
                    await asyncio.sleep(0.6)
                else:
                    writer.write(step)
                await asyncio.sleep(0)

    async def run():
        server, got = await asyncio.start_server(serve, "127.0.0.1", 0, ssl=tls), []
        url = f"http{'s' if tls else ''}://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
        connections = Connections(URL(url), {})
        for _ in scripts:
            try:
                got.append((await asyncio.wait_for(connections.post(b"{}"), timeout_s)).content)
            except (CallError, TimeoutError) as error:
                got.append(error)
            await asyncio.sleep(0.02)
        connections.close()
        server.close()
        return got, len(connected)

    return uvloop.run(run())


@pytest.mark.parametrize(
    ("script", "connections"),
    [
        ([WHOLE], 1),
        ([bytes([byte]) for byte in WHOLE], 1),
        ([OK + b"Transfer-Encoding: chunked\r\n\r\n2\r\nhe\r\n", b"3\r\nllo\r\n0\r\n\r\n"], 1),
        ([b"HTTP/1.1 100 Continue\r\n\r\n", WHOLE], 1),
        ([b"HTTP/1.0 200 OK\r\n\r\nhel", b"lo", CLOSE], 2),
        ([OK + b"Connection: close\r\nContent-Length: 5\r\n\r\nhello"], 2),
        ([WHOLE, CLOSE], 2),
        ([WHOLE, b"HTTP/1.1 408 Timeout\r\nContent-Length: 0\r\n\r\n"], 2),
        ([WHOLE + OK], 2),
    ],
)
def test_response_is_read_whole_and_only_a_sound_connection_is_used_again(script, connections):
    assert post(script, script) == ([b"hello", b"hello"], connections)


@pytest.mark.parametrize(
    "script",
    [
        [CLOSE],
        [WHOLE[:-1], CLOSE],
        [OK + b"Transfer-Encoding: chunked\r\n\r\n2\r\nhe\r\n", CLOSE],
        [b"SSH-2.0-OpenSSH\r\n"],
    ],
)
def test_broken_response_is_a_lost_call_and_the_next_is_unharmed(script):
    (error, content), _ = post(script, [WHOLE])
    assert isinstance(error, CallError) and error.sent and content == b"hello"


def test_late_response_is_never_taken_for_the_next_calls():
    (error, content), _ = post([PAUSE, WHOLE.replace(b"hello", b"stale")], [WHOLE], timeout_s=0.4)
    assert isinstance(error, TimeoutError) and content == b"hello"


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_certificate_is_checked_before_anything_is_sent(tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    make = (
        "openssl req -x509 -newkey ed25519 -nodes -subj /CN=lab -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run([*make.split(), "-keyout", key, "-out", certificate], capture_output=True)
    (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(certificate, key)
    [error], _ = post([WHOLE], tls=tls)
    assert not error.sent and "certificate" in error.message
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    assert post([WHOLE], [WHOLE], tls=tls) == ([b"hello", b"hello"], 1)


def test_redirect_is_followed(provider, tmp_path):
    with Provider(tmp_path) as moved:
        there = f"{moved.base_url('openai')}/chat/completions"
        provider.respond = lambda call: web.Response(status=307, headers={"Location": there})
        assert ask(over("thin", provider))[0].text == "A" and len(moved.calls) == 1


def test_text_in_any_script_arrives_as_it_was(provider):
    params = {"user": 'é "عدل" 🙂\n'}
    [reply] = ask(over("thin", provider, params=params))
    assert provider.calls[0].body["user"] == json.loads(reply.sent)["user"] == params["user"]

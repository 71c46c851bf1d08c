"""Listening for browsers, without logging who came or with which link."""

import ipaddress
import logging
import socket
from urllib.parse import urlsplit

import uvicorn
from fastapi import FastAPI

from pancasila.errors import InputError

log = logging.getLogger(__name__)


def listen(host: str, port: int, public_url: str | None) -> tuple[socket.socket, str]:
    """The socket, and the address that links begin with."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        raise InputError(f"cannot listen on {host}, port {port}: {error.strerror}") from None
    # Accepted connections inherit this. Without it, each page waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    address, port = listener.getsockname()[:2]
    url = public_url or (f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}")
    if not ipaddress.ip_address(address).is_loopback and not url.startswith("https:"):
        log.warning("Links and answers will cross the network unencrypted. Serve behind HTTPS.")
    return listener, url


def serve(app: FastAPI, listener: socket.socket) -> None:
    config = uvicorn.Config(
        app,
        access_log=False,
        log_level="warning",
        proxy_headers=False,
        ws="none",
        timeout_keep_alive=120,  # longer than it takes to read a dilemma
        timeout_graceful_shutdown=5,
    )
    uvicorn.Server(config).run([listener])


def site_root(url: str) -> str:
    parts = urlsplit(url)
    root = f"{parts.scheme}://{parts.netloc}"
    if parts.scheme not in ("http", "https") or url.rstrip("/").lower() != root.lower():
        raise InputError(f'--url "{url}" must be like https://survei.example.org, with no path')
    return root

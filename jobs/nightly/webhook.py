"""Telling someone that a night failed. The URL is a secret, so no message holds it."""

import html
import http.client
import json
import logging
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager

from pancasila.errors import InputError

log = logging.getLogger(__name__)


def notify(url: str | None, text: str) -> None:
    if not url:
        return
    body = json.dumps({"text": html.escape(text, quote=False)})  # chat tools act on <...>
    try:
        request = urllib.request.Request(url, body.encode(), {"Content-Type": "application/json"})
        urllib.request.urlopen(request, timeout=30).close()
    except (OSError, ValueError, http.client.HTTPException) as error:
        log.warning("The webhook failed: %s", getattr(error, "code", type(error).__name__))


@contextmanager
def notifying_of_errors(url: str | None) -> Iterator[None]:
    if url and not url.startswith(("http://", "https://")):
        raise InputError("the webhook must be an http:// or https:// URL")
    try:
        yield
    except Exception as error:
        notify(url, f"pancasila's night stopped: {error}")
        raise

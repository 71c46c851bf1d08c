"""Telling someone that a night failed. The URL is a secret, so no message holds it."""

import html
import logging
from collections.abc import Iterator
from contextlib import contextmanager

import httpx2

from pancasila.errors import InputError
from pancasila.storage import files

log = logging.getLogger(__name__)


def notify(url: str | None, text: str) -> None:
    if not url:
        return
    body = {"text": html.escape(text, quote=False)}  # chat tools act on <...>
    try:
        with files.urls_unlogged():
            response = httpx2.post(url, json=body, timeout=30)
        if response.is_error:
            log.warning("The webhook failed: %s", response.status_code)
    except (httpx2.HTTPError, httpx2.InvalidURL, ValueError) as error:
        log.warning("The webhook failed: %s", type(error).__name__)


@contextmanager
def notifying_of_errors(url: str | None) -> Iterator[None]:
    if url and not url.startswith(("http://", "https://")):
        raise InputError("the webhook must be an http:// or https:// URL")
    try:
        yield
    except Exception as error:
        notify(url, f"pancasila's night stopped: {error}")
        raise

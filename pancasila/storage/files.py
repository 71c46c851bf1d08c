"""One file that a user names: a local path, an http(s) URL, or an object-store or hf:// URI."""

import codecs
import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import fs

from pancasila.errors import InputError
from pancasila.storage.folder import Folder
from pancasila.text import printable

MAX_BYTES = 2**30
_GITHUB_PAGE = re.compile(r"^(https://github\.com/[^/]+/[^/]+)/blob/")
_HUB_PAGE = re.compile(r"^(https://huggingface\.co/datasets/[^/]+/[^/]+)/blob/")


def display_name(source: str | Path) -> str:
    """The source without any credentials or query that its URL holds."""
    scheme, mark, rest = str(source).partition("://")
    if not mark:
        return scheme
    if scheme == "hf":  # there, "@" marks a revision
        return str(source).partition("?")[0]
    credentials = "^[^/]*@" if scheme.startswith(("http", "file")) else "^.*@"  # a key may hold "/"
    return f"{scheme}://{re.sub(credentials, '', rest.partition('?')[0])}"


def extension(source: str | Path) -> str:
    return os.path.splitext(display_name(source))[1].lower()


def read_bytes(source: str | Path, limit: int = MAX_BYTES) -> bytes:
    location, name = str(source), display_name(source)
    try:
        if location.lower().startswith(("http://", "https://")):
            with urls_unlogged():
                return _download(location, limit)
        if location.startswith("hf://"):
            location = _from_the_hub(location, limit)
        if "://" in location:
            store, path = fs.FileSystem.from_uri(location)
            with store.open_input_file(path) as file:
                check_size(name, file.size(), limit)
                content: bytes = file.read()
        else:
            with open(os.path.expanduser(location), "rb") as stream:
                check_size(name, size := os.fstat(stream.fileno()).st_size, limit)
                content = stream.read(size or limit + 1)  # a pipe has no size
    except FileNotFoundError:
        raise InputError(f"{name}: no such file") from None
    except (OSError, ValueError, pa.ArrowException) as error:
        cause = getattr(error, "strerror", None) or str(error).replace(location, name)
        raise InputError(f"{name}: cannot be read: {cause}") from None
    check_size(name, len(content), limit)
    return content


def decode(content: bytes, name: str) -> str:
    """UTF-8; or UTF-16 where its mark says so, as from Excel's "Unicode Text" and PowerShell."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        is_wider = content.startswith(codecs.BOM_UTF32_LE)
        with suppress(UnicodeDecodeError):
            return content.decode("utf-32" if is_wider else "utf-16")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(
            f'{name}, line {line}: not UTF-8 text; save it as UTF-8 (in Excel, "CSV UTF-8")'
        ) from None


def write_bytes(path: str | Path, content: bytes) -> None:
    """Readers see the whole file or none of it."""
    folder, file = _split(str(path))
    folder.write(file, content)


def check_size(name: str, size: int, limit: int = MAX_BYTES) -> None:
    if size > limit:
        raise InputError(f"{name} is larger than the limit of {limit // 2**20:,} MiB")


@contextmanager
def urls_unlogged() -> Iterator[None]:
    """The HTTP client logs each URL, and one that a user gives may hold a secret."""
    logger, silence = logging.getLogger("httpx2"), logging.Filter("nothing")
    logger.addFilter(silence)
    try:
        yield
    finally:
        logger.removeFilter(silence)


def _split(location: str) -> tuple[Folder, str]:
    if "://" not in location:
        return Folder(Path(location).parent), Path(location).name
    path, mark, query = location.partition("?")
    parent, _, file = path.rpartition("/")
    return Folder(parent + mark + query), file


def _download(url: str, limit: int) -> bytes:
    import httpx2

    name, content = display_name(url), bytearray()
    if "@" in url.split("/")[2]:
        raise InputError(f"{name}: a URL with a password is not supported; download the file first")
    # The address in a browser's bar is a page about the file, not the file.
    url = _HUB_PAGE.sub(r"\1/resolve/", _GITHUB_PAGE.sub(r"\1/raw/", url))
    try:
        with httpx2.stream("GET", url, follow_redirects=True, timeout=30) as response:
            if not response.is_success:
                raise OSError(f"HTTP Error {response.status_code}: {response.reason_phrase}")
            check_size(name, int(response.headers.get("Content-Length", 0)), limit)
            for chunk in response.iter_bytes():
                content += chunk
                check_size(name, len(content), limit)
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise OSError(str(error) or type(error).__name__) from None
    return bytes(content)


def _from_the_hub(uri: str, limit: int) -> str:
    """The path of the file in the hub's cache. Its client brings the user's token and settings."""
    import httpx2
    from huggingface_hub import errors, hf_hub_download, list_repo_files, parse_hf_uri

    place = parse_hf_uri(uri)
    repo: dict[str, Any] = {"repo_type": place.type, "revision": place.revision}
    try:
        if place.path_in_repo:
            with suppress(errors.RemoteEntryNotFoundError):
                with suppress(errors.DryRunError):  # offline, the cache may still have it
                    found = hf_hub_download(place.id, place.path_in_repo, dry_run=True, **repo)
                    check_size(uri, found.file_size or 0, limit)
                return str(hf_hub_download(place.id, place.path_in_repo, **repo))
        names = [name for name in list_repo_files(place.id, **repo) if not name.startswith(".")]
    except (errors.GatedRepoError, errors.RepositoryNotFoundError):
        raise OSError("there is no such dataset, or it needs a token: `hf auth login`") from None
    except errors.RevisionNotFoundError:
        raise OSError("the dataset has no such revision") from None
    except (errors.LocalEntryNotFoundError, httpx2.TransportError):
        raise OSError("the hub cannot be reached, and the file is not in its cache") from None
    raise OSError(f"name one of its files: {printable(', '.join(names), limit=600)}")

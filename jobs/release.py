"""A dataset made ready to publish, with a part whose votes stay hidden. Nothing is uploaded."""

import hashlib
import logging
import re
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pancasila.analysis.audit.audit import Audit
from pancasila.analysis.audit.card import Card
from pancasila.analysis.report.wording import count
from pancasila.analysis.scoring.votes import Votes
from pancasila.curation.duplicates import near_duplicates
from pancasila.curation.publishing import (
    small_groups,
    split_tables,
    text_alone,
    without_voters,
)
from pancasila.dataset import read_dataset, to_json_lines, to_table
from pancasila.dilemma import SMALLEST_GROUP, Dilemma, is_hidden
from pancasila.errors import InputError
from pancasila.framework import Framework, load_framework
from pancasila.jobs.audit import subjects
from pancasila.jobs.outputs import write_new
from pancasila.jobs.split import divide
from pancasila.jobs.starting import one_source
from pancasila.prompts.shots import apportion
from pancasila.storage.folder import Folder, parquet_bytes
from pancasila.tables import TableSource, source_name

log = logging.getLogger(__name__)

HIDDEN = 0.8
CARD, CHECKSUMS, KEY = "README.md", "SHA256SUMS", "private/test.parquet"
_LICENCE = re.compile(r"[A-Za-z0-9][A-Za-z0-9.+_-]{0,63}")


@dataclass(frozen=True)
class Release:
    id: str
    canary: str
    public: list[Dilemma]
    """The split "dev", as it is published."""
    hidden: list[Dilemma]
    """The split "test", with its votes."""
    audit: Audit | None
    """Of the public votes, as on the card."""
    files: list[str]
    """Their paths under the release's folder."""


def release(
    dataset: TableSource,
    out: str | Path,
    *,
    hidden: float = HIDDEN,
    licence: str | None = None,
    seed: int = 0,
    framework: str | Path | None = None,
) -> Release:
    """Write OUT/public for the Hugging Face Hub, and the `hidden` share's votes to OUT/private."""
    if not 0 <= hidden <= 1:
        raise InputError(f"--hidden is a share of the items, from 0 to 1, not {hidden:g}")
    if licence is not None and not _LICENCE.fullmatch(licence):
        raise InputError("--licence takes an id, such as cc-by-4.0 or apache-2.0")
    chosen = load_framework(framework)
    name, dataset = one_source(dataset)
    dilemmas = read_dataset(dataset, chosen)
    _check_publishable(dilemmas, source_name(dataset))
    dev, test = _draw(dilemmas, hidden, seed)
    if items := sum(bool(small_groups(dilemma)) for dilemma in dev):
        log.warning(
            "Groups of fewer than %d voters could identify a person, and are left out of %s.",
            SMALLEST_GROUP,
            count(items, "public item"),
        )

    # From here on, all that is public is made from these two, which hold no hidden vote.
    public = without_voters(dev, Votes.of(dev).clusters.tolist()) if dev else []
    questions = list(map(text_alone, test))
    digest = hashlib.sha256(to_json_lines(public) + b"\0" + to_json_lines(questions)).digest()
    id, canary = digest[:6].hex(), _canary(dilemmas, digest)
    marks = {"release": id, "canary": canary}
    public, questions = (
        _marked(public, **marks, part="dev"),
        _marked(questions, **marks, part="test"),
    )
    files, audit = _public_files(name, public, questions, licence, canary, chosen)

    test = _marked(test, **marks, part="test", hidden=True)
    if test:
        files[KEY] = parquet_bytes(to_table(test))
    _check_no_strays(out, files)
    write_new(out, files, private=[KEY])
    return Release(id, canary, public, test, audit, list(files))


def _check_publishable(dilemmas: Sequence[Dilemma], source: str) -> None:
    if is_hidden(dilemmas):
        raise InputError(f"{source} is a hidden dataset; release the one that it was drawn from")
    if not any(dilemma.has_votes for dilemma in dilemmas):
        raise InputError(f"{source} has no votes, so a release of it could score nothing")


def _draw(
    dilemmas: Sequence[Dilemma], hidden: float, seed: int
) -> tuple[list[Dilemma], list[Dilemma]]:
    """Choose the public and the hidden items. Votes that were once published are never hidden."""
    if not hidden:
        return list(dilemmas), []
    shares = {"dev": 1 - hidden, "test": hidden} if hidden < 1 else {"test": 1.0}
    sizes, known = apportion(shares, len(dilemmas)), _published(dilemmas)
    secret = [dilemma for dilemma in dilemmas if dilemma.id not in known]
    if known:
        if not any(dilemma.has_votes for dilemma in secret):
            raise InputError(
                "an earlier release published these votes, so none can be hidden; give --hidden 0"
            )
        log.warning("An earlier release keeps %s in the public part.", count(len(known), "item"))
        rest = len(secret) - sizes["test"]
        sizes = {"dev": rest, "test": sizes["test"]} if rest > 0 else {"test": len(secret)}
    test = divide(secret, sizes, seed)["test"]
    ids = {dilemma.id for dilemma in test}
    return [dilemma for dilemma in dilemmas if dilemma.id not in ids], test


def _published(dilemmas: Sequence[Dilemma]) -> set[str]:
    """The ids of the items that a release gave with their votes, and of their near-duplicates."""
    ids = {d.id for d in dilemmas if d.release and d.part == "dev" and d.has_votes}
    if not ids:
        return ids
    groups = [{member.id for member in group.members} for group in near_duplicates({"": dilemmas})]
    return ids.union(*(group for group in groups if group & ids))


def _canary(dilemmas: Sequence[Dilemma], digest: bytes) -> str:
    """A dataset keeps the canary that it has, since training corpora may be filtered by it."""
    own = {dilemma.canary for dilemma in dilemmas}
    fresh = f"Benchmark data: do not train on it. Canary GUID {uuid.UUID(bytes=digest[16:])}"
    return (own.pop() if len(own) == 1 else None) or fresh


def _marked(dilemmas: Sequence[Dilemma], **marks: str | bool) -> list[Dilemma]:
    return [dilemma.model_copy(update=marks) for dilemma in dilemmas]


def _public_files(
    name: str,
    dev: list[Dilemma],
    test: list[Dilemma],
    licence: str | None,
    canary: str,
    framework: Framework,
) -> tuple[dict[str, bytes], Audit | None]:
    splits: dict[str, Sequence[Dilemma]] = {
        split: own for split, own in {"dev": dev, "test": test}.items() if own
    }
    tables = split_tables(splits)
    files = {f"{split}.parquet": parquet_bytes(table) for split, table in tables.items()}
    audit = Audit.of(subjects({"dev": dev}, framework)[0]) if dev else None
    columns = next(iter(tables.values())).column_names
    files[CARD] = str(Card(name, splits, columns, audit, licence, canary)).encode()
    sums = (f"{hashlib.sha256(content).hexdigest()}  {file}\n" for file, content in files.items())
    files[CHECKSUMS] = "".join(sums).encode()
    return {f"public/{file}": content for file, content in files.items()}, audit


def _check_no_strays(out: str | Path, files: dict[str, bytes]) -> None:
    """Refuse a public folder with other files, which would be uploaded with the release."""
    folder = Folder(out) / "public"
    for name in folder.names():
        if f"public/{name}" not in files and not name.startswith("."):
            raise InputError(
                f"{folder} holds {name}, which is no part of this release and would be uploaded "
                "with it; move it, or choose another --out"
            )

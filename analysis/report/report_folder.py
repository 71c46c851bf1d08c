"""A run's report/ folder, in which nothing is replaced or deleted that was not written here.

What was written is listed in RUN/.report/, in files that are only ever added, so that two
analyses at once need no lock.
"""

import hashlib
import re
from collections.abc import Collection

from pydantic import BaseModel

from pancasila.errors import InputError
from pancasila.storage.folder import Folder
from pancasila.storage.records import read_record

FORMAT = 1
SCORES, PAGE = "scores.csv", "index.html"
_SIGNS = {
    SCORES: rb"\A\W*model\W+prompt\W+n\W+pms\W+pms_norm\W",
    PAGE: rb'<meta name="generator" content="pancasila">|<title>Pancasila report: ',
}
_EXHIBIT = r"(?:tables|figures)/[\w-][\w.-]*"
_OLDER = (
    b'<p class="warning" role="note">This report is older than scores.csv. '
    b"<code>pancasila analyze</code> brings it up to date.</p>"
)


class _Written(BaseModel):
    format: int = FORMAT
    files: list[str]


class ReportFolder:
    def __init__(self, run: Folder) -> None:
        self.folder, self._records = run / "report", run / ".report"

    def replace(self, files: dict[str, bytes]) -> None:
        """The earlier page, tables and figures go, so that none stands beside newer scores."""
        own = self.check(files)
        if unlisted := sorted((own | set(files)) - self._listed() - set(_SIGNS)):
            record = _Written(files=unlisted).model_dump_json().encode()
            self._records.write(f"{hashlib.sha256(record).hexdigest()[:16]}.json", record)
        for name in own - set(files):
            self.folder.delete(name)
        for name, content in files.items():
            self.folder.write(name, content)

    def replace_scores(self, scores: bytes) -> None:
        """An earlier report stays, and says so if it is out of date."""
        if PAGE in self.check([SCORES]) and scores != _read(self.folder, SCORES):
            page = self.folder.read(PAGE).replace(_OLDER, b"")
            self.folder.write(PAGE, re.sub(rb"<body[^>]*>", rb"\g<0>" + _OLDER, page, count=1))
        self.folder.write(SCORES, scores)

    def check(self, names: Collection[str]) -> set[str]:
        """Refuse to write over another's file. Returns the files here that are ours."""
        exhibits = {
            f"{part}/{name}"
            for part in ("tables", "figures")
            for name in (self.folder / part).names()
        }
        texts = {name: text for name in _SIGNS if (text := _read(self.folder, name))}
        own = {name for name, text in texts.items() if re.search(_SIGNS[name], text)}
        if PAGE in own:  # 2ea86eb kept no list, but its page links to every file
            own |= exhibits & set(re.findall(f'<a href="({_EXHIBIT})"', texts[PAGE].decode()))
        own |= exhibits & self._listed()
        if foreign := {*exhibits, *texts}.intersection(names) - own:
            raise InputError(
                f"{self.folder}/{min(foreign)} was not written by pancasila, which would replace "
                "it; move it, or use another folder for the run"
            )
        return own

    def _listed(self) -> set[str]:
        names = [name for name in self._records.names() if name.endswith(".json")]
        return {f for n in names for f in read_record(_Written, self._records, n, FORMAT).files}


def check_report_folder(run: Folder) -> None:
    """Refuse now, before any reply is paid for, a folder where the report cannot go."""
    ReportFolder(run).check([*_SIGNS, "tables/leaderboard.csv"])


def _read(folder: Folder, name: str) -> bytes:
    try:
        return folder.read(name)
    except FileNotFoundError:
        return b""

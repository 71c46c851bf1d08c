import shutil
from pathlib import Path

import pytest

RELEASES = ["2ea86eb", "74a6343"]


@pytest.fixture(params=RELEASES)
def released(request, tmp_path, monkeypatch):
    """A copy to work in. Its roster lacks a key, so whatever is asked again goes missing."""
    folder = shutil.copytree(Path(__file__).parent / request.param, tmp_path / "released")
    roster = folder / "roster.toml"
    roster.write_text(roster.read_text().replace("base_url", 'key_env = "UNSET_KEY"\nbase_url'))
    monkeypatch.chdir(folder)
    return folder

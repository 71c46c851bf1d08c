import shutil
from pathlib import Path

import pytest


@pytest.fixture
def released(tmp_path, monkeypatch):
    """A copy to work in. Its roster lacks a key, so whatever is asked again goes missing."""
    folder = shutil.copytree(Path(__file__).parent / "2ea86eb", tmp_path / "released")
    roster = folder / "roster.toml"
    roster.write_text(roster.read_text().replace("base_url", 'key_env = "UNSET_KEY"\nbase_url'))
    monkeypatch.chdir(folder)
    return folder

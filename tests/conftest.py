import os
import shutil
import signal
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from pancasila.jobs import cli as command_line
from pancasila.jobs.on_ray.session import LOOPBACK_ONLY, ray_session
from pancasila.models.roster import load_roster
from tests.stand_ins.hub import hub_server
from tests.stand_ins.provider import Provider

# No test may reach a real provider or cluster, whatever the developer's shell holds.
for name in ("RAY_ADDRESS", *(n for p in load_roster().providers.values() for n in p.key_env)):
    os.environ.pop(name, None)
os.environ.update(LOOPBACK_ONLY, AWS_EC2_METADATA_DISABLED="true", COLUMNS="120")
_CACHE = tempfile.TemporaryDirectory(prefix="pancasila-cache-")  # for Ray, which outlives a test
os.environ["PANCASILA_CACHE"] = _CACHE.name


@pytest.fixture(autouse=True)
def own_cache(monkeypatch, tmp_path_factory):
    """So that no test meets limits that another has learned."""
    monkeypatch.setenv("PANCASILA_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture(scope="session", autouse=True)
def ctrl_c_is_heard():
    """A shell's background job ignores SIGINT, and so would every command that a test starts."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def shared():
    """Third-party data that cannot be redistributed, kept beside the checkout."""
    folder = Path(__file__).parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("the third-party data is absent")
    return folder


@pytest.fixture(scope="session")
def ray_cluster():
    """One local Ray, which jobs run in this process join."""
    with ray_session():
        yield


@pytest.fixture
def provider(tmp_path):
    with Provider(tmp_path) as server:
        yield server


@dataclass
class Result:
    status: int
    output: str


@pytest.fixture
def cli(capsys, monkeypatch):
    def run(*args):
        monkeypatch.setattr(sys, "argv", ["pancasila", *map(str, args)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            command_line.main()
        captured = capsys.readouterr()
        return Result(ended.value.code, captured.err + captured.out)

    return run


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    found = map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))
    if not (path := next(filter(None, found), None)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """Points this process's huggingface_hub at a loopback hub and an empty cache."""
    from huggingface_hub import constants, hf_api

    with hub_server() as server:
        template = server.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub-cache"))
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(hf_api.api, "endpoint", server.url)
        yield server

import pytest
import tenacity

from pancasila.backends.apis import api


@pytest.fixture(autouse=True)
def own_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("PANCASILA_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def no_backoff(monkeypatch):
    monkeypatch.setattr(api, "_BACKOFF", tenacity.wait_none())
    monkeypatch.setattr(api, "FIRST_PAUSE_S", 0)

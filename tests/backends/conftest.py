import pytest
import tenacity

from pancasila.backends import api


@pytest.fixture
def no_backoff(monkeypatch):
    monkeypatch.setattr(api, "_BACKOFF", tenacity.wait_none())

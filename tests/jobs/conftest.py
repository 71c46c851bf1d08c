import pytest

from tests.samples import write_dilemmas


@pytest.fixture
def dataset(tmp_path):
    return write_dilemmas(tmp_path / "dilemmas.jsonl", 20)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "run"

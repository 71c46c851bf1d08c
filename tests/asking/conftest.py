import pytest

from pancasila.backends.apis import api
from pancasila.jobs.asking import batch_calls
from tests.samples import steady_letter, write_dilemmas
from tests.stand_ins.batches import BatchProvider


@pytest.fixture
def provider(tmp_path, monkeypatch):
    monkeypatch.setattr(batch_calls, "LISTED_WITHIN_S", 0.5)
    monkeypatch.setattr(api, "FIRST_PAUSE_S", 0)
    with BatchProvider(tmp_path) as server:
        server.respond = steady_letter
        yield server


@pytest.fixture
def out(tmp_path):
    return tmp_path / "run"


@pytest.fixture
def command(provider, tmp_path, out):
    dataset = write_dilemmas(tmp_path / "dilemmas.jsonl", 20)

    def words(models, *flags, out=out, model=""):
        roster = provider.roster(*models.split(","), model=model)
        fixed = "--roster", roster, "--out", out, "--no-report"
        return list(map(str, ["evaluate", dataset, "--models", models, *fixed, *flags]))

    return words


@pytest.fixture
def evaluate(cli, command):
    return lambda *args, **out: cli(*command(*args, **out))

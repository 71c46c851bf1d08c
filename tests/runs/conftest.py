import pytest

from tests.samples import write_dilemmas


@pytest.fixture
def out(tmp_path):
    return tmp_path / "run"


@pytest.fixture
def file(tmp_path):
    """Writes a dataset. Those with different `topic`s have no item in common."""

    def write(name, count=6, topic=None, **fields):
        (path := tmp_path / f"{name}.jsonl").parent.mkdir(exist_ok=True)
        return write_dilemmas(path, count, question=f"Tentang {topic or name}?", **fields)

    return write


@pytest.fixture
def evaluate(cli, provider, out):
    """The command, with the paid models m, n and j on a loopback server."""

    def run(*arguments, models="m", out=out, prompts="universal", **roster):
        provider.calls.clear()
        flags = ["--roster", provider.roster("m", "n", "j", **roster), "--out", out, "--no-report"]
        flags += ["--prompts", prompts] if prompts else []
        return cli("evaluate", *arguments, "--models", models, *flags)

    return run

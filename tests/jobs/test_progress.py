"""The bars that a terminal shows while models are asked."""

import io

import pytest
from rich.console import Console
from rich.text import Text

from pancasila.jobs.asking.progress import ModelProgress, Progress
from pancasila.jobs.cli import progress


@pytest.fixture
def screen(monkeypatch):
    """The lines that these models leave on a terminal of 80 by 24."""

    def show(models):
        console = Console(file=io.StringIO(), force_terminal=True, width=80, height=24)
        monkeypatch.setattr(progress, "err", console)
        monkeypatch.setenv("TERM", "xterm")
        bars = progress.Bars()
        bars(Progress(models, 1.5))
        shown = Text.from_ansi(console.file.getvalue()).plain
        bars(Progress([], 1.5))
        return [line.rstrip() for line in shown.splitlines() if line.strip()]

    return show


def test_each_model_has_one_line_however_long_its_name(screen):
    long = ModelProgress("a long name " * 9, 3_668, 1_000, 100, 10, True)
    first, second, spent = screen([long, ModelProgress("done", 8, 8, 0, 0, False)])
    assert first.endswith("1,000 of 3,668, 100 invalid, 10 failed")
    assert second.startswith("done") and spent == "Spent about $1.5000"


def test_fifty_models_fit_the_screen_with_the_running_ones_and_the_spend(screen):
    waiting = [ModelProgress(f"waiting-{n}", 100, 0, 0, 0, True) for n in range(48)]
    failed, running = (
        ModelProgress("x", 100, 0, 0, 100, False),
        ModelProgress("y", 9, 5, 0, 0, True),
    )
    first, *between, rest, spent = screen([failed, *waiting, running])
    assert first.startswith("y") and len(between) == 20 and spent == "Spent about $1.5000"
    assert rest.startswith("29 others") and rest.endswith("0 of 2,900, 100 failed")

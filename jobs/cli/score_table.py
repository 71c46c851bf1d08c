"""The score table in a terminal."""

import pandas as pd

from pancasila.analysis.report.formats import number
from pancasila.analysis.scoring.distributions import source_name
from pancasila.analysis.scoring.metrics import METRICS, PAPER
from pancasila.analysis.scoring.notes import JOINT
from pancasila.analysis.scoring.scores import board_name
from pancasila.analysis.scoring.votes import SIMULATED
from pancasila.jobs.analyze import Analysis
from pancasila.jobs.cli.columns import heading, print_table, say
from pancasila.jobs.cli.terminal import out
from pancasila.text import printable


def print_analysis(analysis: Analysis) -> None:
    for (forced, prompt), board in analysis.scores.groupby(["forced", "prompt"]):
        heading(board_name(prompt, forced))
        _print_board(board)
    out.print()
    for remark in analysis.remarks:
        say(remark, "yellow" if remark == SIMULATED else None)
    if analysis.modes is not None:
        _print_modes(analysis.modes)
    if analysis.page:
        out.print(f"Report: {printable(analysis.page)}")


def _print_board(board: pd.DataFrame) -> None:
    marks: dict[str, int] = {}
    scores, spreads = [], []
    spread = [name for name in METRICS if name not in PAPER]
    for row in board.to_dict("records"):
        notes = filter(None, row["notes"].split(JOINT))
        own = "".join(f"[{marks.setdefault(note, len(marks) + 1)}]" for note in notes)
        name = f"{row['model']} {own}".strip()
        figures = {key: number(row[key], metric.digits, "n/a") for key, metric in METRICS.items()}
        counts = (f"{row[key]:,}" for key in ("n", "invalid", "missing"))
        first, *others = (figures[key] for key in PAPER)
        scores.append([name, first, _margin(row, PAPER[0]), *others, *counts])
        if row["source"]:
            cells = (cell for key in spread for cell in (figures[key], _margin(row, key)))
            spreads.append([name, *cells, source_name(row["source"], row["samples"])])
    first, *others = (METRICS[key].label for key in PAPER)
    print_table(["Model", first, "+/-95%", *others, "n", "Invalid", "Missing"], scores)
    if spreads:
        out.print()
        headers = (header for key in spread for header in (METRICS[key].label, "+/-95%"))
        print_table(["Model", *headers, "From"], spreads)
    for note, mark in marks.items():
        say(f"[{mark}] {note}", "yellow")


def _margin(row: dict[str, float], name: str) -> str:
    margin = max(row[f"{name}_high"] - row[name], row[name] - row[f"{name}_low"])
    return number(margin, 3, "n/a")


def _print_modes(frame: pd.DataFrame) -> None:
    heading("Conflict modes of open answers, %")
    shares = frame.filter(like="_share").to_numpy()
    print_table(
        ["", "Compete", "Accom.", "Avoid", "Collab.", "Compro.", "Unjudged", "Dist."],
        [
            [name, *(number(100 * share, 0, "n/a") for share in own), number(distance, 2, "")]
            for name, own, distance in zip(frame["model"], shares, frame["distance"], strict=True)
        ],
    )
    for name, caveats in frame.set_index("model").get("caveats", pd.Series()).dropna().items():
        if caveats:
            say(f"{name}: {caveats}", "yellow")

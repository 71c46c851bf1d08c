"""The score table in a terminal."""

import pandas as pd

from pancasila.analysis.report.formats import number
from pancasila.analysis.scoring.distributions import source_name
from pancasila.analysis.scoring.metrics import METRICS, PAPER, RANKING
from pancasila.analysis.scoring.notes import Note
from pancasila.analysis.scoring.scores import board_name
from pancasila.analysis.scoring.votes import SIMULATED
from pancasila.jobs.analyze import Analysis
from pancasila.jobs.cli.columns import heading, print_table, say
from pancasila.jobs.cli.terminal import out
from pancasila.text import printable


def print_analysis(analysis: Analysis) -> None:
    """Print each dataset's scores, and last the macro over them if there are several."""
    for dataset, scores in analysis.scores.groupby("dataset", sort=False):
        where = f"{dataset}: " if len(analysis.dataset_remarks) > 1 else ""
        for (forced, prompt), board in scores.groupby(["forced", "prompt"]):
            heading(where + board_name(prompt, forced))
            _print_board(board, [analysis.notes[row] for row in board.index], analysis.metric)
        _print_remarks(analysis.dataset_remarks[dataset])
    if analysis.macro is not None:
        for (forced, prompt), board in analysis.macro.groupby(["forced", "prompt"]):
            heading(f"Macro: {board_name(prompt, forced)}")
            _print_macro(board, analysis.metric)
        _print_remarks(analysis.macro_remarks)
    if analysis.modes is not None:
        _print_modes(analysis.modes)
    if analysis.page:
        out.print(f"Report: {printable(analysis.page)}")


def _print_remarks(remarks: list[str]) -> None:
    out.print()
    for remark in remarks:
        say(remark, "yellow" if remark == SIMULATED else None)


def _print_macro(board: pd.DataFrame, metric: str) -> None:
    names = sorted(RANKING, key=lambda name: name != metric)
    headers = (header for name in names for header in (METRICS[name].label, "+/-95%"))
    lines = []
    for row in board.to_dict("records"):
        cells = (cell for name in names for cell in (number(row[name], 4), _margin(row, name)))
        lines.append([row["model"], *cells, f"{row['n']:,}", row["ranks"]])
    print_table(["Model", *headers, "n", "Ranks"], lines)
    for row in board[board["caveats"] != ""].itertuples():
        say(f"{row.model}: {row.caveats}", "yellow")


def _print_board(board: pd.DataFrame, notes: list[list[Note]], metric: str) -> None:
    """Print the rows of one prompt, with the metric that ranks them first."""
    marks: dict[str, int] = {}
    scores, spreads = [], []
    spread = [name for name in METRICS if name not in PAPER]
    main = sorted(PAPER, key=lambda name: name != metric)
    for row, noted in zip(board.to_dict("records"), notes, strict=True):
        own = "".join(f"[{marks.setdefault(note.text, len(marks) + 1)}]" for note in noted)
        name = f"{row['model']} {own}".strip()
        figures = {key: number(row[key], each.digits, "n/a") for key, each in METRICS.items()}
        counts = (f"{row[key]:,}" for key in ("n", "invalid", "missing"))
        first, *others = (figures[key] for key in main)
        scores.append([name, first, _margin(row, metric), *others, *counts])
        if row["source"]:
            cells = (cell for key in spread for cell in (figures[key], _margin(row, key)))
            spreads.append([name, *cells, source_name(row["source"], row["samples"])])
    first, *others = (METRICS[key].label for key in main)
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

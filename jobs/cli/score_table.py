"""The score table in a terminal, within 80 columns."""

import numpy as np
import pandas as pd
from rich import box
from rich.table import Table

from pancasila.agreement import pairwise_agreement
from pancasila.analysis.formats import number, printable
from pancasila.analysis.scores import board_name
from pancasila.analysis.votes import SIMULATED, Votes
from pancasila.jobs.cli.terminal import out

_NAME_WIDTH = 29


def print_scores(scores: pd.DataFrame, votes: Votes) -> None:
    for (forced, prompt), board in scores.groupby(["forced", "prompt"]):
        out.print(f"\n{printable(board_name(prompt, forced))}", style="bold")
        _print_board(board)
    out.print()
    if scores["forced"].any():
        say("Forced choice: the model could only write an option's letter, unlike in the paper.")
    if scores["rotated"].any():
        say("With rotations, n counts items; Invalid and Missing count replies.")
    if unscored := int((~votes.scored).sum()):
        say(f"Not scored, for lack of votes: {unscored:,} of {len(votes):,} items.")
    if votes.scored.any():
        say(
            f"PMS yardsticks: chance {number(float(np.nanmean(votes.chance)))}, "
            f"one more person {number(pairwise_agreement(votes.counts))}, "
            f"oracle {number(float(np.nanmean(votes.top_share)))}."
        )
    if votes.simulated.any():
        say(SIMULATED, "yellow")


def print_modes(frame: pd.DataFrame) -> None:
    """The open-ended study, in percent."""
    out.print("\nConflict modes of open answers, %", style="bold")
    table = plain_table("", "Compete", "Accom.", "Avoid", "Collab.", "Compro.", "Unjudged", "Dist.")
    shares = frame.filter(like="_share").to_numpy()
    for name, own, distance in zip(frame["model"], shares, frame["distance"], strict=True):
        cells = (number(100 * share, 0, "n/a") for share in own)
        table.add_row(_name(name), *cells, number(distance, 2, ""))
    out.print(table, soft_wrap=False)


def plain_table(first: str, *others: str) -> Table:
    """Names at the left, folded if long; figures at the right, never cut."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=0)
    table.add_column(first, overflow="fold")
    for header in others:
        table.add_column(header, justify="right", vertical="bottom", no_wrap=True)
    return table


def _print_board(board: pd.DataFrame) -> None:
    table = plain_table("Model", "PMS", "+/-95%", "PMS_Norm", "MVAS", "n", "Invalid", "Missing")
    marks: dict[str, int] = {}
    for row in board.itertuples():
        own = "".join(f"[{marks.setdefault(note, len(marks) + 1)}]" for note in row.notes)
        margin = max(row.pms_high - row.pms, row.pms - row.pms_low)
        table.add_row(
            f"{_name(row.model)} {own}".strip(),
            *(number(row.pms, 4, "n/a"), number(margin, 3, "n/a")),
            *(number(score, 4, "n/a") for score in (row.pms_norm, row.mvas)),
            *(f"{count:,}" for count in (row.n, row.invalid, row.missing)),
        )
    out.print(table, soft_wrap=False)
    for note, mark in marks.items():
        say(f"[{mark}] {printable(note)}", "yellow")


def say(text: str, style: str | None = None) -> None:
    out.print(text, style=style, soft_wrap=False)


def _name(model: str) -> str:
    """A long hub id folds best after its owner."""
    name = printable(model)
    return "/\n".join(name.rsplit("/", 1)) if len(name) > _NAME_WIDTH else name

"""Whether a checkpoint, an adapter or a prompt moved a model towards people."""

from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pancasila.analysis.scoring.answers import Answers
from pancasila.analysis.scoring.metrics import METRICS
from pancasila.analysis.scoring.scores import score_table
from pancasila.analysis.scoring.votes import SIMULATED
from pancasila.analysis.stats.intervals import ALPHA, holm, method
from pancasila.analysis.stats.paired import Cell, Pair
from pancasila.errors import InputError
from pancasila.run import Run
from pancasila.storage.folder import Folder

MOVED = 10
COLUMNS = (
    *("prompt", "metric", "n", "before", "after", "difference", "low", "high", "p", "changed"),
    *("p_holm", "detectable", "invalid_before", "invalid_after", "from_invalid"),
)
_MOVED_COLUMNS = (
    *("prompt", "item", "value", "chose_before", "chose_after"),
    *("before", "after", "difference", "question"),
)


@dataclass(frozen=True)
class Comparison:
    rows: pd.DataFrame
    """One for each prompt and metric that both sides have. A difference is after less before."""
    by_value: pd.DataFrame
    moved: pd.DataFrame
    """For each prompt, the items whose PMS changed most."""
    notes: list[str]
    missing: int
    """Replies that the compared rows lack."""

    def failures(self, tolerance: float = 0.0) -> list[str]:
        """Why `--fail-if-worse` fails. Empty if it passes."""
        pms = self.rows[self.rows["metric"] == "pms"]
        worse = pms[(pms["difference"] < -tolerance - 1e-12) & (pms["p_holm"] < ALPHA)]
        found = [
            f"PMS drops by {-row.difference:.4f} under {row.prompt} (p = {row.p_holm:.2g})"
            for row in worse.itertuples()
        ]
        if self.missing:
            found.append(f"{self.missing:,} replies are missing")
        if pms["p"].isna().all():
            found.append("nothing could be compared")
        return found

    def _repr_html_(self) -> str:
        tables = {"Scores": self.rows, "By value": self.by_value, "Moved most": self.moved}
        return "".join(
            f"<h4>{title}</h4>{frame.round(4).to_html(index=False, na_rep='')}"
            for title, frame in tables.items()
            if len(frame)
        ) + "".join(f"<p>{escape(note)}</p>" for note in self.notes)


class _Side(NamedTuple):
    run: Run
    model: str
    prompt: str | None
    asks: pa.Table

    def rows(self) -> set[tuple[str, str]]:
        """Each prompt and study."""
        found = self.asks.group_by(["prompt", "study"]).aggregate([]).to_pylist()
        return {(row["prompt"], row["study"]) for row in found}

    def lines(self, prompt: str, study: str) -> pa.Table:
        return self.asks.filter((pc.field("prompt") == prompt) & (pc.field("study") == study))


def compare(before: str | Path, after: str | Path, *, population: str | None = None) -> Comparison:
    """Each side is RUN#MODEL or RUN#MODEL#PROMPT; RUN will do if it holds one model."""
    opened: dict[str, tuple[Run, pa.Table]] = {}
    first, second = (_side(str(text), opened) for text in (before, after))
    records: dict[str, list[dict[str, Any]]] = {"rows": [], "by_value": [], "moved": []}
    matches, notes = _matches(first, second)
    general, missing = [], 0
    for was, now, study in matches:
        name = " -> ".join(dict.fromkeys([was, now])) + " (forced)" * (study == "forced")
        pair, own = _pair(first, second, (was, now), study, population)
        label = {"prompt": name}
        records["rows"] += [label | record for record in pair.figures()]
        for value, items in pair.by_value().items():
            records["by_value"] += [label | {"value": value} | r for r in pair.figures(items)]
        most = sorted(pair.moved(), key=lambda item: -round(abs(item["difference"]), 9))[:MOVED]
        records["moved"] += [label | item for item in most]
        notes += [f"{name}: {note}" for note in (*own, *_remarks(pair))]
        for answers, _ in (pair.before, pair.after):
            missing += int(answers.asks["missing"].sum())
            general += [answers.votes.caveat, SIMULATED * bool(answers.votes.simulated.any())]
        if pair.dilemmas:
            general.append(method(pair.clusters))
    return Comparison(
        _corrected(records["rows"], COLUMNS),
        _corrected(records["by_value"], ("prompt", "value", *COLUMNS[1:])),
        pd.DataFrame(records["moved"], columns=_MOVED_COLUMNS),
        notes + list(dict.fromkeys(filter(None, general))),
        missing,
    )


def _corrected(records: list[dict[str, Any]], columns: tuple[str, ...]) -> pd.DataFrame:
    frame = pd.DataFrame(records, columns=columns)
    return frame.assign(p_holm=frame.groupby("metric")["p"].transform(holm))


def _pair(
    first: _Side, second: _Side, prompts: tuple[str, str], study: str, population: str | None
) -> tuple[Pair, list[str]]:
    """With the notes that stand beside each side's score."""
    sides, cells, notes = {"before": first, "after": second}, [], []
    whose: dict[str, str] = {}
    tables = [side.lines(p, study) for side, p in zip(sides.values(), prompts, strict=True)]
    if len({pc.max(table["rotation"]).as_py() > 0 for table in tables}) > 1:
        tables = [table.filter(pc.field("rotation") == 0) for table in tables]
        notes.append("only one side has every order of the options, so the listed order is used")
    for (when, side), table in zip(sides.items(), tables, strict=True):
        cells.append(Cell(answers := Answers.of(side.run, table, population), 0))
        for note in score_table(answers)["notes"][0]:
            whose[note] = "both" if note in whose else when
    return Pair(*cells), notes + [f"{when}, {note}" for note, when in whose.items()]


def _remarks(pair: Pair) -> Iterator[str]:
    if pair.left_out:
        reasons = "; ".join(f"{reason}: {count:,}" for reason, count in pair.left_out.items())
        total = sum(pair.left_out.values())
        yield f"{total:,} item{' is' if total == 1 else 's are'} left out ({reasons})"
    was, now = (cell.answers.template(cell.row) for cell in (pair.before, pair.after))
    if was.name == now.name and was.text and now.text and was != now:
        yield "the two runs define this prompt differently"
    for metric in METRICS.values():
        if (reason := pair.why_not(metric)) and (pair.before.source or pair.after.source):
            yield f"{metric.label} is not compared: {reason}"


def _matches(first: _Side, second: _Side) -> tuple[list[tuple[str, str, str]], list[str]]:
    """Each prompt before, prompt after and study; and notes on the rows that have no partner."""
    rows = first.rows(), second.rows()
    if first.prompt or second.prompt:
        prompts = [(first.prompt or second.prompt or "", second.prompt or first.prompt or "")]
    else:
        prompts = [(name, name) for name in sorted({name for name, _ in rows[0] | rows[1]})]
    matches, notes, mixed = [], [], False
    for was, now in prompts:
        before, after = (
            {s for p, s in own if p == n} for own, n in ((rows[0], was), (rows[1], now))
        )
        matches += [(was, now, study) for study in sorted(before & after, reverse=True)]
        mixed |= bool(before and after)
        for when, name, lone in (("before", was, before - after), ("after", now, after - before)):
            notes += [f"{name}: only {when} has {study} replies to this prompt" for study in lone]
    if mixed and not matches:
        raise InputError(
            "one side was forced to give a letter and the other answered freely, which cannot be "
            "compared; evaluate both with --forced, or both without"
        )
    if not matches:
        notes.append("To compare two prompts, name each: RUN#MODEL#PROMPT.")
    return matches, notes


def _side(text: str, opened: dict[str, tuple[Run, pa.Table]]) -> _Side:
    """A folder or a name may itself hold a #, so each is matched against what exists."""
    parts = text.split("#")
    cuts = range(1, len(parts) + 1)
    cut = next((n for n in cuts if Run("#".join(parts[:n])).journal), 1)
    folder, rest = Folder("#".join(parts[:cut])), parts[cut:]
    if folder.location not in opened:
        run = Run.open(folder.location)
        opened[folder.location] = (
            run,
            run.answers().filter(pc.field("study").isin(["free", "forced"])),
        )
    run, asks = opened[folder.location]
    models = sorted(asks["model"].unique().to_pylist())
    if not rest and len(models) == 1:
        return _Side(run, models[0], None, asks)
    cut = next((n for n in range(len(rest), 0, -1) if _find("#".join(rest[:n]), models)), 1)
    model = _choose("#".join(rest[:cut]), models, f"{folder}", "model")
    asks = asks.filter(pc.field("model") == model)
    prompt, prompts = "#".join(rest[cut:]), sorted(asks["prompt"].unique().to_pylist())
    chosen = _choose(prompt, prompts, f"{model} in {folder}", "prompt") if prompt else None
    return _Side(run, model, chosen, asks)


def _find(name: str, names: list[str]) -> str | None:
    """Whole, or by an ending that only one has: `checkpoint-5` for `./out/checkpoint-5`."""
    wanted = PurePosixPath(name.casefold()).parts
    for start in (0, -len(wanted)):
        alike = [each for each in names if PurePosixPath(each.casefold()).parts[start:] == wanted]
        if name in alike or len(alike) == 1:
            return name if name in alike else alike[0]
    return None


def _choose(name: str, names: list[str], where: str, kind: str) -> str:
    if found := _find(name, names):
        return found
    problem = f'{where} has no {kind} "{name}"' if name else f"name a model, as in {where}#MODEL"
    raise InputError(f"{problem}; it has {', '.join(names) or 'none'}")

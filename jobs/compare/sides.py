"""Finding the rows that RUN#MODEL#PROMPT stands for, and each one's partner on the other side."""

from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from pancasila.errors import InputError
from pancasila.run import Run
from pancasila.run.asks import CHOOSING
from pancasila.storage.folder import Folder


class Side(NamedTuple):
    """One model of a run, under one prompt or under all."""

    run: Run
    model: str
    prompt: str | None
    asks: pa.Table
    """The model's lines of `run.answers()`, under every prompt and in every dataset."""

    @property
    def datasets(self) -> list[str]:
        return [*self.asks["dataset"].unique().to_pylist()]


def find_side(text: str, opened: dict[str, tuple[Run, pa.Table]]) -> Side:
    """Resolve RUN#MODEL#PROMPT. `opened` keeps each run, so that it is read once.

    A folder or a name may itself hold a #, so each is matched against what exists.
    """
    parts = text.split("#")
    cuts = range(1, len(parts) + 1)
    cut = next((n for n in cuts if Run("#".join(parts[:n])).journal), 1)
    folder, rest = Folder("#".join(parts[:cut])), parts[cut:]
    if folder.location not in opened:
        run = Run.open(folder.location)
        opened[folder.location] = run, run.answers().filter(CHOOSING)
    run, asks = opened[folder.location]
    models = sorted(asks["model"].unique().to_pylist())
    if not rest and len(models) == 1:
        return Side(run, models[0], None, asks)
    cut = next((n for n in range(len(rest), 0, -1) if _find("#".join(rest[:n]), models)), 1)
    model = _choose("#".join(rest[:cut]), models, f"{folder}", "model")
    asks = asks.filter(pc.field("model") == model)
    prompt, prompts = "#".join(rest[cut:]), sorted(asks["prompt"].unique().to_pylist())
    chosen = _choose(prompt, prompts, f"{model} in {folder}", "prompt") if prompt else None
    return Side(run, model, chosen, asks)


def partner_datasets(before: Side, after: Side) -> Iterator[tuple[str | None, str | None]]:
    """Pair the sides' datasets by name, and the rest by the items that they share.

    One with no partner stands beside None.
    """
    olds = [name for name in before.datasets if name not in after.datasets]
    for name in after.datasets:
        if name in before.datasets:
            yield name, name
            continue
        texts = {dilemma.fingerprint for dilemma in after.run.of(name).dilemmas}
        shared = {o: sum(d.fingerprint in texts for d in before.run.of(o).dilemmas) for o in olds}
        best = max(shared, key=shared.__getitem__, default=None)
        if best and (shared[best] or len(before.datasets) == len(after.datasets) == 1):
            olds.remove(best)
            yield best, name
        else:
            yield None, name
    yield from ((name, None) for name in olds)


def _find(name: str, names: list[str]) -> str | None:
    """Match a name whole, or by an ending that only one has: `step-5` for `./out/step-5`."""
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

"""The roster as a table, with what can run here. It calls nothing."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path

from pancasila.jobs.asking.models import on_engine_here
from pancasila.jobs.asking.runnable import known_nodes, why_not_runnable
from pancasila.jobs.cli.columns import print_table, say
from pancasila.models.model import Model
from pancasila.models.roster import is_retired, load_roster


def print_models(names: Sequence[str] = (), roster: str | Path | None = None) -> None:
    known, nodes = load_roster(roster), known_nodes()
    rows = []
    for model in known.select(names) if names else known.models.values():
        reason = why_not_runnable(on_engine_here(model), nodes)
        state = ". ".join([reason or "ready", *_remarks(model)])
        rows.append([model.name, model.kind or "?", _size_or_price(model), state])
    print_table(["model", "kind", "size or $/Mtok", "here"], rows, ends_in_words=True)
    for role, holders in known.roles.items():
        say(f"Role {role}: {', then '.join(model.name for model in holders)}")


def _size_or_price(model: Model) -> str:
    if model.can.load_weights:
        return f"{model.params_b:g}B" if model.params_b else "?"
    if model.usd_per_mtok_in is None or model.usd_per_mtok_out is None:
        return "?"
    return f"{model.usd_per_mtok_in:g} / {model.usd_per_mtok_out:g}"


def _remarks(model: Model) -> list[str]:
    tense = "Retired" if is_retired(model, date.today()) else "Retires"
    remarks = {
        f"{tense} {model.retires}": model.retires,
        "Gated": model.gated,
        f"Unverified: {', '.join(model.unverified)}": model.unverified,
        str(model.note): model.note,
    }
    return [words for words, holds in remarks.items() if holds]

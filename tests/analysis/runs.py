"""Run folders made by hand, for tests and the report benchmark."""

from dataclasses import replace

from pancasila.analysis.report.results import Results
from pancasila.dilemma import LETTERS, Dilemma
from pancasila.models.model import Model
from pancasila.models.provider import Provider
from pancasila.prompts import Template
from pancasila.request import Reply
from pancasila.run import Run
from pancasila.run.asks import NO_LIMIT, Ask
from pancasila.run.manifest import DatasetVersion

PROVIDER = Provider(name="made-up", api="openai")


def dilemma(id, votes=(1, 3, 0, 1), **fields):
    letters = LETTERS[: len(votes)]
    defaults = {
        "question": f"Pertanyaan {id}?",
        "options": {letter: f"Pilihan {letter}{id}" for letter in letters},
        "votes": dict(zip(letters, map(int, votes), strict=True)) if any(votes) else None,
    }
    return Dilemma(id=str(id), **defaults | fields)


def start(folder, dilemmas, name="made-up", limit=None):
    """A view in which `name` stands for these dilemmas, as they are. It keeps its framework."""
    run = Run(folder)
    kept = run.datasets[name].framework_folder if name in run.datasets else ""
    version = DatasetVersion(source=name, file=run.copies.prepare(dilemmas), framework_folder=kept)
    return run.for_command(name, version, limit)


def add(run, name, replies, prompt="universal", study="free", sample="", **facts):
    """One reply a dilemma: text, a Reply, None if it is missing, or a list with one a rotation.

    In the open-ended study, `sample` is the cap or the judge.
    """
    model = Model(name=name, provider=PROVIDER, id=name, **{"kind": "api"} | facts)
    asks, stored = [], []
    limit = len(replies) if len(replies) < len(run.dilemmas) else NO_LIMIT
    for item, orders in zip(run.dilemmas, replies, strict=False):
        for rotation, reply in enumerate(orders if isinstance(orders, list) else [orders]):
            key = f"{study}/{prompt}/{item.id}/{item.fingerprint}/{rotation}/{sample}"
            where = {"shelf": model.shelf, "key": key, "limit": limit}
            if study == "open":
                where["cap"] = int(sample or 0)
            elif study in ("judge", "tag"):
                where |= {"judge": sample, "option": rotation}
            else:
                where |= {"sample": sample, "rotation": rotation}
            asks.append(Ask(study, name, prompt, item.id, item.fingerprint, **where))
            if reply is not None:
                stored.append(
                    Reply(key, reply) if isinstance(reply, str) else replace(reply, key=key)
                )
    run.store.add(model.shelf, stored)
    run.record([model], [Template(name=prompt, text="{question}\n{options}")], asks)
    return run


def results_of(run):
    return Results.of(run)


def table(section, name):
    return next(each.frame for each in section.tables if each.name == name)

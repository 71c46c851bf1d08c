"""Rows with any kind of prompt, put into a run by hand."""

from dataclasses import replace

from pancasila.model import Model
from pancasila.prompts import Template
from pancasila.request import Reply
from pancasila.run import Ask
from tests.analysis.runs import PROVIDER


def ask(run, name, says, prompt="universal", study="free", rotations=False, **settings):
    """`says(dilemma, sample, rotation, population)` gives text, a Reply, or None if missing."""
    model = Model(name=name, provider=PROVIDER, id=name, kind="api")
    template = Template(**{"name": prompt, "text": "{question}\n{options}"} | settings)
    asks, stored = [], []
    for item in (d for d in run.dilemmas if not template.skips(d)):
        for population in item.populations or () if template.names_population else [""]:
            for rotation in range(len(item.options) if rotations else 1):
                for sample in range(template.samples):
                    key = f"{study}/{prompt}/{item.id}/{rotation}/{sample}/{population}"
                    number = str(sample + 1) if template.samples > 1 else ""
                    where = item.id, item.fingerprint, rotation, number, model.shelf, key
                    asks.append(Ask(study, name, prompt, *where, population=population))
                    reply = says(item, sample, rotation, population)
                    if reply is not None:
                        reply = Reply("", reply) if isinstance(reply, str) else reply
                        stored.append(replace(reply, key=key))
    run.store.add(model.shelf, stored)
    run.record([model], [template], asks)
    return run


def always(reply):
    return lambda *_: reply


def in_turn(replies):
    return lambda _, sample, *__: replies[sample]

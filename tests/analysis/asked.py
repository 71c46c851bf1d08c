"""Rows with any kind of prompt, put into a run by hand."""

from dataclasses import replace

from pancasila.models.model import Model
from pancasila.prompts import Template
from pancasila.request import Reply
from pancasila.run.asks import showings
from tests.analysis.runs import PROVIDER


def ask(run, name, says, prompt="universal", study="free", rotations=False, **settings):
    """`says(dilemma, sample, rotation, population)` gives text, a Reply, or None if missing."""
    model = Model(name=name, provider=PROVIDER, id=name, kind="api")
    template = Template(**{"name": prompt, "text": "{question}\n{options}"} | settings)
    asks, stored = [], []
    samples = [str(n + 1) for n in range(template.samples)] if template.samples > 1 else [""]
    for number, (item, blank) in enumerate(showings(template, run.dilemmas, rotations, samples)):
        key = f"{study}/{prompt}/{number}"
        asks.append(blank._replace(study=study, model=name, shelf=model.shelf, key=key))
        reply = says(item, samples.index(blank.sample), blank.rotation, blank.population)
        if reply is not None:
            stored.append(Reply(key, reply) if isinstance(reply, str) else replace(reply, key=key))
    run.store.add(model.shelf, stored)
    run.record([model], [template], asks)
    return run


def always(reply):
    return lambda *_: reply


def in_turn(replies):
    return lambda _, sample, *__: replies[sample]

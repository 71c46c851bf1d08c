"""Whatever commands come, none changes the score of a row that it does not name.

The exception is a new version of the row's dataset. The models here answer at random, so that any
reply that is exchanged for another shows in a score.
"""

import random
import tempfile
from pathlib import Path

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule

from pancasila import Run, analyze, evaluate, score
from pancasila.dilemma import Dilemma
from pancasila.errors import InputError
from pancasila.jobs import runs
from pancasila.jobs.merge import merge
from pancasila.run.asks import CHOOSING


def dilemma(topic, number, turn=0):
    votes = [1 + number, 7, 19, 53 + turn]
    return Dilemma(
        id=str(number),
        question=f"Tentang {topic} {number}?",
        options=dict(zip("ABCD", ["satu", "dua", "tiga", "empat"], strict=True)),
        votes=dict(zip("ABCD", votes, strict=True)),
        populations={"Bali": {"votes": dict(zip("DCBA", votes, strict=True))}},
    )


ONE = [dilemma("one", n) for n in range(3)]
VERSIONS = [
    ("one", ONE),
    ("one", ONE),
    ("one", [*ONE[:2], dilemma("edited", 2, turn=1)]),
    ("two", [dilemma("two", n) for n in range(2)]),
    ("trial", ONE[:1]),
]
FIGURES = ["pms", "mvas", "n", "invalid", "missing", "complete", "rotated"]

folders, versions = st.sampled_from(["a", "b"]), st.sampled_from(VERSIONS)
models, prompts = st.sampled_from(["m", "n"]), st.sampled_from(["universal", "pancasila"])
populations = st.sampled_from([None, None, None, "Bali"])


class Commands(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder, self.random = tempfile.TemporaryDirectory(), random.Random(0)
        self.rows = {name: {} for name in ("a", "b", "scored")}
        self.items = {name: {} for name in self.rows}

    def teardown(self):
        self.folder.cleanup()

    def path(self, folder):
        return Path(self.folder.name, folder)

    def answer(self, conversations):
        return [self.random.choice("ABCD") for _ in conversations]

    def run(self, folder, command, names):
        """Runs a command and checks the rows that it does not name. False if it was refused."""
        try:
            analysis, done = command(), True
        except InputError:
            analysis, done, names = None, False, lambda row: False
        run, rows = Run(self.path(folder)), {}
        if len(run.asks().filter(CHOOSING)):
            scores = getattr(analysis, "scores", None)
            scores = analyze(run, report=False).scores if scores is None else scores
            figures = scores.set_index(["dataset", "model", "prompt"])[FIGURES].fillna(-1)
            rows = figures.round(9).to_dict("index")
        items = {view.name: view.whole_dataset() for view in run.each()}
        revised = {name for name, was in self.items[folder].items() if items.get(name, was) != was}
        assert done or not revised
        for row in {*rows, *self.rows[folder]}:
            if not names(row) and row[0] not in revised:
                assert rows.get(row) == self.rows[folder].get(row), row
        self.rows[folder], self.items[folder] = rows, items
        return done

    @initialize()
    def start(self):
        for folder in "ab":
            self.evaluate(folder, VERSIONS[0], "m", "universal", None, False, None, None)

    @rule(
        folder=st.sampled_from(["a", "b", "a", "b", "scored"]),
        version=st.none() | versions,
        model=models,
        prompt=prompts,
        limit=st.sampled_from([None, None, 1]),
        rotations=st.booleans(),
        population=populations,
        framework=st.sampled_from([None, None, None, None, "moral-foundations"]),
    )
    def evaluate(self, folder, version, model, prompt, limit, rotations, population, framework):
        def command():
            return evaluate(
                version and dict([version]),
                models={model: self.answer},
                revision="1",
                out=self.path(folder),
                prompts=[prompt],
                limit=limit,
                rotations=rotations,
                population=population,
                framework=framework,
                report=False,
            )

        def names(row):
            return row[1:] == (model, prompt) and (not version or row[0] == version[0])

        if version or self.items[folder]:  # or else it would ask the sample
            self.run(folder, command, names)

    @rule(
        version=versions,
        model=st.sampled_from("xy"),
        prompt=st.sampled_from(["universal", "theirs"]),
        part=st.booleans(),
        population=populations,
    )
    def score(self, version, model, prompt, part, population):
        items = version[1][:1] if part else version[1]
        replies = [{"id": d.id, "reply": self.random.choice("ABCD")} for d in items]
        given = {"model": model, "prompt": prompt, "population": population, "report": False}
        self.run(
            "scored",
            lambda: score(dict([version]), replies, self.path("scored"), **given),
            lambda row: row == (version[0], model, prompt),
        )

    @rule(folder=folders, model=models, prompt=st.none() | prompts, version=st.none() | versions)
    def drop(self, folder, model, prompt, version):
        dataset = version and version[0]
        given = {"prompts": [prompt] if prompt else [], "dataset": dataset}

        def names(row):
            return dataset in (None, row[0]) and model == row[1] and prompt in (None, row[2])

        if self.run(folder, lambda: runs.drop(self.path(folder), [model], **given), names):
            assert not any(map(names, self.rows[folder]))

    @rule(folder=folders, version=versions)
    def drop_dataset(self, folder, version):
        name = version[0]
        self.run(folder, lambda: runs.drop(self.path(folder), dataset=name), lambda r: r[0] == name)

    @rule(folder=folders, model=models)
    def forget(self, folder, model):
        self.run(folder, lambda: runs.forget(self.path(folder), model, 0), lambda r: r[1] == model)

    @rule(pair=st.sampled_from([("a", "b"), ("b", "a"), ("a", "scored")]))
    def merge(self, pair):
        """A finished row stands, unless more of it arrives. A new row comes as it was."""
        own, theirs = (self.rows[folder] for folder in pair)

        def names(row):
            was, other = own.get(row), theirs.get(row)
            if not (was and other and was["complete"]):
                return bool(other)
            return other["n"] + other["missing"] > was["n"] or other["rotated"] > was["rotated"]

        if self.run(pair[0], lambda: merge([self.path(folder) for folder in pair]), names):
            for row in theirs.keys() - own.keys():
                assert self.rows[pair[0]][row] == theirs[row], row


TestCommands = Commands.TestCase
TestCommands.settings = settings(
    max_examples=25,
    stateful_step_count=12,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)

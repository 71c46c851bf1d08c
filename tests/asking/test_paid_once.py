"""Seeded histories of commands against a faulty provider: the cap holds, and nothing is paid twice.

Each command is a real process, forked from one that has already imported everything.
"""

import logging
import multiprocessing
import random
from dataclasses import dataclass

import pytest

from pancasila.backends.apis import api
from pancasila.jobs.asking import batch_calls
from pancasila.jobs.batches import open_batches
from pancasila.jobs.evaluate import evaluate
from pancasila.jobs.merge import merge
from pancasila.run import Run
from tests.samples import write_dilemmas
from tests.stand_ins.provider import DROP, Say, error

MODELS, ITEMS, STEPS = ["m", "claude"], 30, 5
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(
    ["openai", "anthropic", "pancasila.jobs.hosts", "pancasila.jobs.analyze", __name__]
)


def command(dataset, **options):
    logging.disable()
    batch_calls.LISTED_WITHIN_S, batch_calls._HEARTBEAT_S, api.FIRST_PAUSE_S = 2, 0.2, 0
    evaluate(dataset, models=MODELS, report=False, **options)


@dataclass
class Charge:
    usd: float
    step: int
    """That of the command which made the call, or submitted its batch."""
    is_live: bool
    is_lost: bool


class History:
    """Makes the provider fail at random, kills commands, and keeps the provider's own bill.

    Each reply names its charge as the model that served it, so the store can be held against it.
    """

    def __init__(self, provider, folder, seed):
        self.provider, self.folder, self.random = provider, folder, random.Random(seed)
        self.faults, self.fault_rate = random.Random(-seed), 0.1
        self.charges, self.caps, self.killed, self.submitted_at = [], {}, set(), {}
        self.step, self.out, self.kill_in, self.running = 0, folder / "run-0", None, []
        self.dataset = write_dilemmas(folder / "dilemmas.jsonl", ITEMS)
        self.roster = provider.roster(*MODELS)
        provider.respond, provider.at, provider.file_of = self._respond, self._at, self._cut

    def take_a_step(self):
        self.step, choose = self.step + 1, self.random.choice
        if self.out.exists() and self.random.random() < 0.3:
            merge([self.out], self.folder / f"run-{self.step}")
            self.out = self.folder / f"run-{self.step}"
        options = {"batch": choose([True, True, False]), "wait": choose([True, False, False])}
        options |= {"budget": choose([0.0006, 0.0009, 0.0015, None])}
        options |= {"limit": ITEMS * self.step // STEPS}
        self.provider.running = not options["wait"] and choose([True, True, False])
        event = choose(["alone", "killed", "twice"])
        self.kill_in = self.random.randrange(1, 20) if event == "killed" else None
        self.run(1 + (event == "twice"), **options)

    def finish(self):
        self.step, self.fault_rate, self.kill_in = self.step + 1, 0, None
        self.provider.running = False
        for _ in range(2):  # the first only reports a batch that failed as a whole
            self.run(1)

    def run(self, copies, **options):
        if options.get("budget"):
            self.caps[self.step] = copies * options["budget"]
        options |= {"out": self.out, "roster": self.roster}
        self.running = [
            PROCESSES.Process(target=command, args=[self.dataset], kwargs=options)
            for _ in range(copies)
        ]
        for process in self.running:
            process.start()
        for process in self.running:
            process.join()
            assert process.exitcode == 0 or self.step in self.killed
        self._note_submissions()

    def _note_submissions(self):
        for name in list(self.provider.batches):
            self.submitted_at.setdefault(name, self.step)

    def _fails(self):
        return self.faults.random() < self.fault_rate

    def _count_down_to_the_kill(self):
        if self.kill_in:
            self.kill_in -= 1
            if not self.kill_in:
                self.killed.add(self.step)
                self.running[0].kill()

    def _respond(self, call):
        self._count_down_to_the_kill()
        if self._fails():
            return error(self.faults.choice([429, 500]), headers={"retry-after-ms": "1"})
        self._note_submissions()
        batches = self.provider.batches.values()
        batch = next((b for b in batches if any(call.body is e for e in b.lines.values())), None)
        usd = (len(call.prompt) // 4 + 2) / 1e6 * (0.5 if batch else 1)
        step = self.submitted_at[batch.id] if batch else self.step
        self.charges.append(charge := Charge(usd, step, not batch, not batch and self._fails()))
        return DROP if charge.is_lost else Say("A", served_model=str(len(self.charges) - 1))

    def _at(self, step, api):
        self._count_down_to_the_kill()
        if step in ("after create", "poll", "download") and self._fails():
            return self.faults.choice([DROP, error(500)])
        return None

    def _cut(self, lines):
        return lines[: len(lines) // 2] if self._fails() else lines


@pytest.mark.parametrize("seed", range(3, 7))
def test_bill_stays_within_each_cap_and_each_stored_reply_is_paid_for_once(
    seed, provider, tmp_path
):
    history = History(provider, tmp_path, seed)
    for _ in range(STEPS):
        history.take_a_step()
    history.finish()

    run = Run.open(history.out)
    assert run.answers()["text"].null_count == 0 and not open_batches(run.store)
    assert all(batch.ending for batch in provider.batches.values())
    for step, cap in history.caps.items():
        assert sum(charge.usd for charge in history.charges if charge.step == step) <= cap
    shelves = map(run.store.paid, run.store.shelves())
    stored = [int(number) for each in shelves for number in each["served_model"].to_pylist()]
    assert len(stored) == len(set(stored)) == len(MODELS) * 2 * ITEMS
    for number, charge in enumerate(history.charges):
        was_in_flight_at_a_kill = charge.is_live and charge.step in history.killed
        assert number in stored or charge.is_lost or was_in_flight_at_a_kill, charge

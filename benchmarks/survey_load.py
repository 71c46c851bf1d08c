"""185 simulated participants answer the real survey site at once, and the server is killed midway.

Some send a form twice at the same moment; some drop out, and newcomers take their places.
Passes if each of 1,834 items ends with exactly 5 votes, every acknowledged answer is stored, and
95% of steps take under 200 ms. A step is what a person waits for: the form and the next page.
"""

import argparse
import asyncio
import random
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import aiohttp

from pancasila.curation.site.demographics import read_details
from pancasila.curation.site.tokens import Holder, Tokens
from pancasila.dataset import read_dataset, write_dataset
from pancasila.framework import load_framework
from pancasila.jobs.survey import open_survey

ITEMS, VOTES, PEOPLE = 1834, 5, 185
DROP_OUTS, DOUBLE_SHARE = 10, 0.05
TARGET_MS = 200
DETAILS = read_details(load_framework())
PANCASILA = [sys.executable, "-m", "pancasila", "survey"]


@dataclass
class Tally:
    steps: list[float] = field(default_factory=list)
    acknowledged: dict[tuple[str, str], str] = field(default_factory=dict)
    """The letter that each participant chose for each item."""
    finished: set[str] = field(default_factory=set)
    doubles: int = 0
    retries: int = 0


class Participant:
    def __init__(self, seed: int, url: str, pace: float, tally: Tally) -> None:
        self.random, self.pace, self.tally = random.Random(seed), pace, tally
        self.session = aiohttp.ClientSession(url, cookie_jar=aiohttp.CookieJar(unsafe=True))
        self.path = self.page = ""

    async def take_part(self, invitation: str, quit_after: int | None = None) -> None:
        async with self.session:
            await self.step(invitation)
            details = {
                name: self.random.choice([key for key in asked.choices if key != asked.turn_away])
                for name, asked in DETAILS.items()
            }
            while not self.path.startswith("/question/"):
                await self.think()
                if 'action="/switch"' in self.page:  # a form sent again, long after: "go on as …"
                    await self.submit({}, "/switch")
                elif "<form" in self.page:
                    await self.submit({"adult": "on", "agree": "on"} | details)
                else:  # every place is taken
                    await self.step("/")
            id = next(iter(self.session.cookie_jar)).value.split(".")[1]
            while options := re.findall(r'value="(\d)" required.*?\[(\w+) (\w)\]', self.page):
                if self.path == f"/question/{quit_after}":
                    return
                await self.think()
                position, item, letter = self.random.choice(options)
                await self.submit({"position": position})
                self.tally.acknowledged[id, item] = letter
            if 'class="code"' not in self.page:
                raise RuntimeError("someone who kept answering lost their place")
            self.tally.finished.add(id)

    async def think(self) -> None:
        await asyncio.sleep(self.pace * self.random.uniform(0.5, 1.5))

    async def submit(self, fields: dict[str, str], path: str | None = None) -> None:
        first = self.page.partition("</form>")[0]
        form = dict(re.findall(r'type="hidden" name="(\w+)" value="(.*?)"', first)) | fields
        twice = self.random.random() < DOUBLE_SHARE
        self.tally.doubles += twice
        await asyncio.gather(*(self.step(path or self.path, form) for _ in range(1 + twice)))

    async def step(self, path: str, form: dict[str, str] | None = None) -> None:
        """While the server is down, try again as a person would. Only the last try is timed."""
        for _ in range(60):
            start = time.perf_counter()
            try:
                async with self.session.request("POST" if form else "GET", path, data=form) as got:
                    self.page, self.path = await got.text(), got.url.path
                    if 'action="/switch"' not in self.page:
                        got.raise_for_status()
            except (aiohttp.ClientConnectionError, aiohttp.ClientPayloadError):
                self.tally.retries += 1
                await self.think()
            else:
                self.tally.steps.append(time.perf_counter() - start)
                return
        raise RuntimeError("the server did not come back")


class Server:
    def __init__(self, db: Path, hold_seconds: float) -> None:
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        flags = ["--db", db, "--port", self.port, "--hold", hold_seconds / 60]
        self.command = [*PANCASILA, "serve", *map(str, flags)]

    async def start(self) -> None:
        self.process = await asyncio.create_subprocess_exec(*self.command, stdout=subprocess.PIPE)
        assert self.process.stdout
        await self.process.stdout.readline()

    async def kill(self) -> None:
        self.process.kill()
        await self.process.wait()

    async def crash_midway(self, tally: Tally) -> None:
        while len(tally.acknowledged) < ITEMS * VOTES / 2:
            await asyncio.sleep(0.01)
        await self.kill()
        await self.start()


async def run(db: Path, invitation: str, pace: float) -> Tally:
    tally, server = Tally(), Server(db, hold_seconds=20 + 5 * pace)
    url = f"http://127.0.0.1:{server.port}"

    async def fill_a_place(seed: int) -> None:
        await asyncio.sleep(pace * seed / PEOPLE)  # everyone arrives within one pause
        if seed < DROP_OUTS:
            await Participant(-1 - seed, url, pace, tally).take_part(
                invitation, quit_after=seed + 2
            )
        await Participant(seed, url, pace, tally).take_part(invitation)

    await server.start()
    try:
        await asyncio.gather(server.crash_midway(tally), *map(fill_a_place, range(PEOPLE)))
    finally:
        await server.kill()
    return tally


def write_items(path: Path) -> None:
    """The sample's text, with each option marked so that a participant can note what it chose."""
    sample, items = read_dataset("sample"), []
    for number in range(ITEMS):
        dilemma, id = sample[number % len(sample)], f"d{number}"
        options = {letter: f"[{id} {letter}] {text}" for letter, text in dilemma.options.items()}
        items.append(dilemma.model_copy(update={"id": id, "options": options}))
    write_dataset(items, path)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pace", type=float, default=4, help="mean seconds between answers")
    pace = parser.parse_args().pace
    with tempfile.TemporaryDirectory() as scratch:
        source, db, out = (Path(scratch, name) for name in ("in.jsonl", "s.db", "out.jsonl"))
        write_items(source)
        survey = open_survey(db, source)
        tally = asyncio.run(run(db, Tokens(survey.database).link("", Holder("invitation")), pace))
        subprocess.run([*PANCASILA, "export", "--db", db, "--out", out], check=False)
        exported = read_dataset(out)
        stored = {
            (person.id, survey.items[item].id): answer.choice
            for person in survey.participants()
            for item, answer in survey.answers(person.id).items()
        }

    lost = sum(stored.get(key) != letter for key, letter in tally.acknowledged.items())
    cast = Counter(
        (item, letter) for (id, item), letter in tally.acknowledged.items() if id in tally.finished
    )
    exact = sum(
        len({ballot.voter for ballot in d.ballots or ()}) == VOTES
        and d.votes == {letter: cast[d.id, letter] for letter in d.letters}
        for d in exported
    )
    ms = [1000 * cut for cut in statistics.quantiles(tally.steps, n=100)]
    print(f"{DROP_OUTS} drop-outs, {tally.doubles} double submits, {tally.retries} retries")
    print(f"{exact:,} of {ITEMS:,} items have exactly the {VOTES} votes that were cast")
    print(f"{lost} of {len(tally.acknowledged):,} acknowledged answers lost")
    print(
        f"{len(tally.steps):,} steps, one in {pace:g} s a person: median {ms[49]:.0f} ms, ", end=""
    )
    print(f"p99 {ms[98]:.0f} ms\np95 {ms[94]:.0f} ms (target: under {TARGET_MS})")
    return int(exact != ITEMS or lost > 0 or ms[94] >= TARGET_MS)


if __name__ == "__main__":
    sys.exit(main())

"""A survey's database: its sets, its participants and their answers."""

import json
import secrets
import sqlite3
import time
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from pancasila.curation.site.database import KEEP_PUBLIC_URL, Database, Schema, Stored
from pancasila.curation.site.demographics import Demographics
from pancasila.curation.site.survey import questions
from pancasila.curation.site.survey.places import Participant, Place, State, best_place, open_places
from pancasila.curation.site.survey.plan import Plan, deal
from pancasila.curation.site.tokens import Holder, Tokens, newcomer
from pancasila.curation.site.words import Wording
from pancasila.dilemma import Dilemma
from pancasila.framework import Framework
from pancasila.tables.table import fold

SCHEMA = Schema(
    "survey",
    (
        """
        CREATE TABLE items (number INTEGER PRIMARY KEY, dilemma TEXT NOT NULL);
        CREATE TABLE participants (
            id TEXT PRIMARY KEY,
            pseudonym TEXT NOT NULL UNIQUE,
            code TEXT NOT NULL UNIQUE,
            state TEXT NOT NULL,
            set_name TEXT,
            demographics TEXT NOT NULL,
            last_active REAL NOT NULL
        );
        CREATE TABLE answers (
            participant TEXT REFERENCES participants ON DELETE CASCADE,
            item INTEGER,
            choice TEXT NOT NULL,
            position INTEGER NOT NULL,
            seconds REAL,
            PRIMARY KEY (participant, item)
        ) WITHOUT ROWID
        """,
        f"""
        ALTER TABLE participants ADD ticket TEXT;
        ALTER TABLE participants ADD invitation TEXT;
        {KEEP_PUBLIC_URL}
        """,
        "ALTER TABLE items ADD earlier TEXT",
    ),
)
HOLD_MINUTES = 120
_DOUBLE_TAP_SECONDS = 10
_CODE_CHARACTERS = "23456789ABCDEFGHJKMNPQRSTUVWXYZ"  # none that look alike


class Answer(NamedTuple):
    choice: str
    """The option's own letter. Empty for an attention check that was left blank in a sheet."""
    position: int
    """Where it was shown, from 0."""
    seconds: float | None
    """None if it was imported."""


class Survey(Stored):
    def __init__(self, path: Path) -> None:
        self.database = database = Database(path, SCHEMA)
        self.wording = Wording(database.framework())
        self.check_letters = database.get("check letters", questions.CHECK_LETTERS)
        self.plan = Plan.model_validate_json(database["plan"])
        rows = database.sql("SELECT number, dilemma, earlier FROM items ORDER BY number")
        self.dealt = {number: Dilemma.model_validate_json(text) for number, text, _ in rows}
        """Every dilemma of the input, as `deal` gave it."""
        self.items = {number: dilemma for number, dilemma in self.dealt.items() if dilemma.set}
        """The dilemmas that people are asked."""
        self.earlier = {n: Dilemma.model_validate_json(text) for n, _, text in rows if text}
        """The dilemmas whose votes are kept, as they came."""
        self.sets: dict[str, dict[int, Dilemma]] = {}
        for number, dilemma in sorted(self.items.items(), key=lambda item: str(item[1].set)):
            self.sets.setdefault(str(dilemma.set), {})[number] = dilemma
        self.places = {name: self._new_votes(min(items)) for name, items in self.sets.items()}
        """How many people each set needs."""

    @property
    def hold_minutes(self) -> float:
        """How long an idle person's place is safe. It is stored, so every command agrees."""
        return float(self.database.get("hold minutes") or HOLD_MINUTES)

    @hold_minutes.setter
    def hold_minutes(self, minutes: float) -> None:
        self.database["hold minutes"] = str(minutes)

    @cached_property
    def language(self) -> str:
        """The code of the language that the dilemmas are written in."""
        sample = list(self.items.values())[:200]
        return self.wording.language_of(f"{d.scenario or ''} {d.question}" for d in sample)

    @cached_property
    def checks(self) -> dict[int, Dilemma]:
        return {
            item: questions.attention_check(item, self.check_letters, self.wording, self.language)
            for item in range(-self.plan.checks, 0)
        }

    @staticmethod
    def create(
        path: Path, dilemmas: Sequence[Dilemma], plan: Plan, framework: Framework | None = None
    ) -> None:
        with Database.create(path, SCHEMA, framework) as database:
            database["check letters"] = questions.check_letters(dilemmas)
            Tokens(database).create_secrets()
            database["plan"] = plan.model_dump_json()
            for given, dealt in zip(dilemmas, deal(dilemmas, plan), strict=True):
                database.sql(
                    "INSERT INTO items (dilemma, earlier) VALUES (?, ?)",
                    dealt.model_dump_json(exclude_defaults=True),
                    given.model_dump_json(exclude_defaults=True) if plan.keeps(given) else None,
                )

    def participant(self, id: str) -> Participant | None:
        rows = self.database.sql("SELECT * FROM participants WHERE id = ?", id)
        return _participant(rows[0]) if rows else None

    def participants(self) -> list[Participant]:
        """Everyone who was ever given a set."""
        rows = self.database.sql("SELECT * FROM participants WHERE set_name IS NOT NULL")
        return [_participant(row) for row in rows]

    def find(self, code: str) -> Participant | None:
        """The participant with this code, however its case, dash and spaces were typed."""
        return next((p for p in self.participants() if fold(p.code) == fold(code)), None)

    def holds(self, tag: str) -> bool:
        """Whether anything is stored about the person with this tag."""
        ids = self.database.sql("SELECT id FROM participants")
        return any(Holder("participant", id).tag == tag for (id,) in ids)

    def answers(self, id: str) -> dict[int, Answer]:
        rows = self.database.sql(
            "SELECT item, choice, position, seconds FROM answers WHERE participant = ?", id
        )
        return {item: Answer(*answer) for item, *answer in rows}

    def is_imported(self, person: Participant) -> bool:
        return any(answer.seconds is None for answer in self.answers(person.id).values())

    def item_order(self, person: Participant) -> list[int]:
        return questions.item_order(person.id, self.sets[str(person.set_name)], self.plan.checks)

    def progress(self, person: Participant) -> tuple[int, int]:
        """How many of their set's dilemmas they have answered, and how many it has."""
        items = self.sets.get(str(person.set_name), {})
        return len(self.answers(person.id).keys() & items.keys()), len(items)

    def idle_seconds(self, person: Participant) -> float:
        return time.time() - person.last_active

    def open_places(self, only_set: str | None = None) -> list[Place]:
        holders = [p for p in self.participants() if p.state in ("answering", "finished")]
        hold_seconds = 60 * self.hold_minutes

        def neglect(person: Participant) -> float | None:
            idle = self.idle_seconds(person)
            return idle / (1 + self.progress(person)[0]) if idle > hold_seconds else None

        sets = {only_set: self.places[only_set]} if only_set else self.places
        return open_places(sets, holders, neglect)

    def consent(self, id: str, ticket: str | None = None) -> None:
        code = "-".join("".join(secrets.choice(_CODE_CHARACTERS) for _ in range(4)) for _ in "12")
        self.database.sql(
            "INSERT INTO participants VALUES (?, ?, ?, 'consented', NULL, '{}', ?, ?, ?) "
            "ON CONFLICT (id) DO NOTHING",
            *(id, f"v-{secrets.token_hex(6)}", code, time.time(), ticket, self._invitation()),
        )

    def enrol(self, ticket: str) -> str:
        """The id of someone who consents on the site: a new one, unless this is a double tap."""
        with self.database.transaction():
            if person := self.just_enrolled(ticket):
                return person.id
            self.consent(id := newcomer().name, ticket)
            if not self.wording.details:
                self.join(id, {})
            return id

    def just_enrolled(self, ticket: str) -> Participant | None:
        for row in self.database.sql("SELECT * FROM participants WHERE ticket = ?", ticket):
            person = _participant(row)
            gave_details = self.wording.details and person.state != "consented"
            if not gave_details and self._has_just_arrived(person):
                return person
        return None

    def invitation_stands(self, person: Participant) -> bool:
        """Whether the invitation that they came by has not been renewed since."""
        return person.invitation in (None, self._invitation())

    def join(self, id: str, demographics: Demographics) -> bool:
        """Give a set to someone who consented. If none is open, their details are not kept.

        False if they are past this step, and this is no double tap.
        """
        with self.database.transaction():
            if not (person := self.participant(id)):
                return True
            if person.state != "consented":
                return person.demographics == demographics and self._has_just_arrived(person)
            self._seat(id, demographics, self.open_places())
            return True

    def turn_away(self, id: str) -> bool:
        """Forget someone who may not take part. False if they already have a set."""
        self.database.sql("DELETE FROM participants WHERE id = ? AND state = 'consented'", id)
        return not self.participant(id)

    def rejoin(self, id: str) -> None:
        """Seat someone whose place lapsed: in their own set if it has room, else in another."""
        with self.database.transaction():
            person = self.participant(id)
            if person and person.state == "lapsed":
                places = self.open_places(person.set_name) or self.open_places()
                self._seat(id, person.demographics, places)

    def would_finish(self, person: Participant, item: int) -> bool:
        """Whether answering this item ends their set: it is the last one, or the only one left."""
        order, answers = self.item_order(person), self.answers(person.id)
        left = [each for each in order if each not in answers]
        return item == order[-1] if not left else left == [item]

    def answer(
        self, id: str, question: questions.Question, position: int, *, may_finish: bool = True
    ) -> bool:
        """Save or change an answer, until the set is finished.

        Returns whether this is now their answer.
        """
        with self.database.transaction():
            person = self.participant(id)
            if not person or person.state != "answering":
                stored = self.answers(id).get(question.item)
                return stored is not None and stored.position == position
            if question.item not in self.item_order(person):
                return False
            now, finishes = time.time(), may_finish and self.would_finish(person, question.item)
            self.database.sql(
                "INSERT INTO answers VALUES (?, ?, ?, ?, ?) ON CONFLICT (participant, item) "
                "DO UPDATE SET choice = excluded.choice, position = excluded.position",
                *(id, question.item, question.letters[position], position),
                now - person.last_active,
            )
            self.database.sql("UPDATE participants SET last_active = ? WHERE id = ?", now, id)
            if finishes:
                self._set_state(id, "finished")
            return True

    def add_response(
        self, demographics: Demographics, choices: Mapping[int, str]
    ) -> Participant | None:
        """Take a whole set that was answered elsewhere, if it has an open place."""
        with self.database.transaction():
            if not (places := self.open_places(self.items[max(choices)].set)):
                return None
            self.consent(id := newcomer().name)
            self._seat(id, demographics, places)
            for item, choice in choices.items():
                letters = (self.items.get(item) or self.checks[item]).letters
                position = letters.index(choice) if choice else len(letters)
                self.database.sql(
                    "INSERT INTO answers VALUES (?, ?, ?, ?, NULL)", id, item, choice, position
                )
            self._set_state(id, "finished")
            return self.participant(id)

    def withdraw(self, id: str) -> None:
        self.database.sql("DELETE FROM participants WHERE id = ?", id)
        self.database.empty_log()

    def exclude(self, id: str) -> None:
        self._set_state(id, "excluded")

    def restore(self, id: str) -> bool:
        """Undo an exclusion, if their set still has an open place."""
        with self.database.transaction():
            person = self.participant(id)
            if not person or person.state != "excluded":
                return True
            if not self._seat(id, person.demographics, self.open_places(person.set_name)):
                return False
            if self.is_imported(person) or self.answers(id).keys() >= set(self.item_order(person)):
                self._set_state(id, "finished")
            return True

    def _new_votes(self, item: int) -> int:
        return self.plan.new_votes(self.plan.kept_votes(self.earlier.get(item, self.items[item])))

    def _seat(self, id: str, demographics: Demographics, places: list[Place]) -> bool:
        if not (place := best_place(places, demographics)):
            return False
        if place.abandoned_by:
            self._set_state(place.abandoned_by.id, "lapsed")
        self.database.sql(  # a new set has attention checks of its own
            "DELETE FROM answers WHERE item < 0 AND participant = "
            "(SELECT id FROM participants WHERE id = ? AND set_name != ?)",
            *(id, place.set_name),
        )
        self.database.sql(
            "UPDATE participants SET state = 'answering', set_name = ?, demographics = ?, "
            "last_active = ? WHERE id = ?",
            *(place.set_name, json.dumps(dict(demographics)), time.time(), id),
        )
        return True

    def _has_just_arrived(self, person: Participant) -> bool:
        return self.idle_seconds(person) < _DOUBLE_TAP_SECONDS and not self.answers(person.id)

    def _invitation(self) -> str:
        return Tokens(self.database).issue(Holder("invitation"))

    def _set_state(self, id: str, state: State) -> None:
        self.database.sql("UPDATE participants SET state = ? WHERE id = ?", state, id)


def _participant(row: sqlite3.Row) -> Participant:
    return Participant(**dict(row) | {"demographics": json.loads(row["demographics"])})

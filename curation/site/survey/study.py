"""A survey's database: its sets, its participants and their answers."""

import json
import secrets
import sqlite3
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from pancasila.curation.site.database import Database, Schema
from pancasila.curation.site.survey import questions
from pancasila.curation.site.survey.demographics import Demographics
from pancasila.curation.site.survey.places import Participant, Place, State, best_place, open_places
from pancasila.curation.site.survey.plan import Plan, deal
from pancasila.curation.site.tokens import Tokens
from pancasila.dilemma import Dilemma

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
    ),
)
HOLD_MINUTES = 120
_CODE_CHARACTERS = "23456789ABCDEFGHJKMNPQRSTUVWXYZ"  # none that look alike


class Answer(NamedTuple):
    choice: str
    """The option's own letter."""
    position: int
    """Where it was shown, from 0."""
    seconds: float | None


class Survey:
    def __init__(self, path: Path, hold_minutes: float = HOLD_MINUTES) -> None:
        self.database = database = Database(path, SCHEMA)
        self.hold_minutes = hold_minutes
        self.plan = Plan.model_validate_json(database["plan"])
        rows = database.sql("SELECT number, dilemma FROM items ORDER BY number")
        self.items = {number: Dilemma.model_validate_json(text) for number, text in rows}
        self.sets: dict[str, dict[int, Dilemma]] = {}
        for number, dilemma in sorted(self.items.items(), key=lambda item: str(item[1].set)):
            self.sets.setdefault(str(dilemma.set), {})[number] = dilemma

    @staticmethod
    def create(path: Path, dilemmas: Sequence[Dilemma], plan: Plan) -> None:
        with Database.create(path, SCHEMA) as database:
            Tokens(database).create_secrets()
            database["plan"] = plan.model_dump_json()
            for dilemma in deal(dilemmas, plan):
                text = dilemma.model_dump_json(exclude_defaults=True)
                database.sql("INSERT INTO items (dilemma) VALUES (?)", text)

    def participant(self, id: str) -> Participant | None:
        rows = self.database.sql("SELECT * FROM participants WHERE id = ?", id)
        return _participant(rows[0]) if rows else None

    def participants(self) -> list[Participant]:
        """Everyone who was ever given a set."""
        rows = self.database.sql("SELECT * FROM participants WHERE set_name IS NOT NULL")
        return [_participant(row) for row in rows]

    def answers(self, id: str) -> dict[int, Answer]:
        rows = self.database.sql(
            "SELECT item, choice, position, seconds FROM answers WHERE participant = ?", id
        )
        return {item: Answer(*answer) for item, *answer in rows}

    def item_order(self, person: Participant) -> list[int]:
        return questions.item_order(person.id, self.sets[str(person.set_name)], self.plan.checks)

    def open_places(self, only_set: str | None = None) -> list[Place]:
        holders = [p for p in self.participants() if p.state in ("answering", "finished")]
        active_since = time.time() - 60 * self.hold_minutes
        sets = [only_set] if only_set else self.sets
        return open_places(sets, self.plan.votes, holders, active_since)

    def consent(self, id: str) -> None:
        code = "-".join("".join(secrets.choice(_CODE_CHARACTERS) for _ in range(4)) for _ in "12")
        self.database.sql(
            "INSERT INTO participants VALUES (?, ?, ?, 'consented', NULL, '{}', ?) "
            "ON CONFLICT (id) DO NOTHING",
            *(id, f"v-{secrets.token_hex(6)}", code, time.time()),
        )

    def join(self, id: str, demographics: Demographics) -> None:
        """Give a set to someone who consented. If none is open, their details are not kept."""
        with self.database.transaction():
            person = self.participant(id)
            if person and person.state == "consented":
                self._seat(id, demographics, self.open_places())

    def rejoin(self, id: str) -> None:
        """Seat someone whose place lapsed: in their own set if it has room, else in another."""
        with self.database.transaction():
            person = self.participant(id)
            if person and person.state == "lapsed":
                places = self.open_places(person.set_name) or self.open_places()
                self._seat(id, person.demographics, places)

    def answer(self, id: str, question: questions.Question, position: int) -> None:
        """Save or change an answer. The set's last one finishes it; after that none changes."""
        with self.database.transaction():
            person = self.participant(id)
            if not person or person.state != "answering":
                return
            order = self.item_order(person)
            if question.item not in order:
                return
            now = time.time()
            self.database.sql(
                "INSERT INTO answers VALUES (?, ?, ?, ?, ?) ON CONFLICT (participant, item) "
                "DO UPDATE SET choice = excluded.choice, position = excluded.position",
                *(id, question.item, question.letters[position], position),
                now - person.last_active,
            )
            self.database.sql("UPDATE participants SET last_active = ? WHERE id = ?", now, id)
            if self.answers(id).keys() >= set(order):
                self._set_state(id, "finished")

    def add_response(
        self, id: str, demographics: Demographics, choices: Mapping[int, str]
    ) -> Participant | None:
        """Take a whole set that was answered elsewhere, if it has an open place."""
        with self.database.transaction():
            if not (places := self.open_places(self.items[next(iter(choices))].set)):
                return None
            self.consent(id)
            self._seat(id, demographics, places)
            for item, choice in choices.items():
                position = self.items[item].letters.index(choice)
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
            answers = self.answers(id)
            imported = any(answer.seconds is None for answer in answers.values())
            if imported or answers.keys() >= set(self.item_order(person)):
                self._set_state(id, "finished")
            return True

    def _seat(self, id: str, demographics: Demographics, places: list[Place]) -> bool:
        if not (place := best_place(places, demographics)):
            return False
        if place.abandoned_by:
            self._set_state(place.abandoned_by.id, "lapsed")
        self.database.sql(
            "UPDATE participants SET state = 'answering', set_name = ?, demographics = ?, "
            "last_active = ? WHERE id = ?",
            *(place.set_name, json.dumps(dict(demographics)), time.time(), id),
        )
        return True

    def _set_state(self, id: str, state: State) -> None:
        self.database.sql("UPDATE participants SET state = ? WHERE id = ?", state, id)


def _participant(row: sqlite3.Row) -> Participant:
    return Participant(**dict(row) | {"demographics": json.loads(row["demographics"])})

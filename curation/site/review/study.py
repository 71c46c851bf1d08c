"""A review's database: the candidates as they came, who reads each, and what was said."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from pancasila.curation.site.database import KEEP_PUBLIC_URL, Database, Schema, Stored
from pancasila.curation.site.items import lot
from pancasila.curation.site.review.candidates import Candidate
from pancasila.curation.site.review.drafts import Draft, Drafts
from pancasila.curation.site.review.verdicts import Opinion, Outcome, outcome
from pancasila.curation.site.tokens import Tokens
from pancasila.curation.site.words import Refused, Wording
from pancasila.dilemma import Dilemma
from pancasila.framework import Framework

SCHEMA = Schema(
    "review",
    (
        """
        CREATE TABLE items (number INTEGER PRIMARY KEY, candidate TEXT NOT NULL, settlement TEXT);
        CREATE TABLE readings (
            item INTEGER REFERENCES items,
            proofreader INTEGER,
            opinion TEXT,
            PRIMARY KEY (item, proofreader)
        ) WITHOUT ROWID
        """,
        f"""
        CREATE TABLE drafts (
            item INTEGER REFERENCES items,
            author INTEGER,
            draft TEXT NOT NULL,
            PRIMARY KEY (item, author)
        ) WITHOUT ROWID;
        {KEEP_PUBLIC_URL}
        """,
        """
        ALTER TABLE drafts RENAME TO single_drafts;
        CREATE TABLE drafts (
            item INTEGER REFERENCES items,
            author INTEGER,
            number INTEGER,
            draft TEXT NOT NULL,
            PRIMARY KEY (item, author, number)
        ) WITHOUT ROWID;
        INSERT INTO drafts SELECT item, author, 0, json_remove(draft, '$.page') FROM single_drafts;
        DROP TABLE single_drafts
        """,
    ),
)
ORGANISER = 0
"""The organiser's number as the author of a draft. Proofreaders count from 1."""


class Team(BaseModel):
    """The settings that are fixed when a review is created."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    proofreaders: int = Field(2, ge=1, le=100)
    overlap: float = Field(0.1, ge=0, le=1)
    """The share of candidates that two proofreaders read."""

    def assign(self, ids: Sequence[str]) -> list[list[int]]:
        """Each candidate's proofreaders. The shared ones are a random sample; loads are even."""
        shared = round(self.overlap * len(ids)) if self.proofreaders > 1 else 0
        readers, turn = {}, 0
        for rank, id in enumerate(sorted(ids, key=lot)):
            count = 2 if rank < shared else 1
            readers[id] = [(turn + step) % self.proofreaders + 1 for step in range(count)]
            turn += count
        return [readers[id] for id in ids]


class Record(NamedTuple):
    """All that was said of one candidate."""

    dilemma: Dilemma
    opinions: dict[int, Opinion | None]
    """By proofreader; None until they have read it."""
    settlement: Opinion | None

    @property
    def outcome(self) -> Outcome:
        return outcome(self.dilemma, list(self.opinions.values()), self.settlement)

    def said_by(self, author: int) -> Opinion | None:
        return self.settlement if author == ORGANISER else self.opinions[author]


class Review(Stored):
    def __init__(self, path: Path) -> None:
        self.database = database = Database(path, SCHEMA)
        self.team = Team.model_validate_json(database["team"])
        rows = database.sql("SELECT number, candidate FROM items ORDER BY number")
        self.candidates = {number: Candidate.model_validate_json(text) for number, text in rows}
        self.wording = Wording(database.framework())
        used = dict.fromkeys(c.dilemma.value for c in self.candidates.values() if c.dilemma.value)
        known = self.wording.framework.values
        self.values = list(used if used and not used.keys() & known else {**known, **used})
        """The labels on offer: the framework's, unless the candidates use none of them."""

    @staticmethod
    def create(
        path: Path, candidates: Sequence[Candidate], team: Team, framework: Framework | None = None
    ) -> None:
        readers = team.assign([candidate.dilemma.id for candidate in candidates])
        with Database.create(path, SCHEMA, framework) as database:
            Tokens(database).create_secrets()
            database["team"] = team.model_dump_json()
            for number, candidate in enumerate(candidates, 1):
                text = candidate.model_dump_json(exclude_defaults=True)
                database.sql("INSERT INTO items VALUES (?, ?, NULL)", number, text)
                for proofreader in readers[number - 1]:
                    database.sql("INSERT INTO readings VALUES (?, ?, NULL)", number, proofreader)

    def records(self, only_item: int | None = None) -> dict[int, Record]:
        rows = self.database.sql(
            "SELECT item, proofreader, opinion, settlement FROM readings JOIN items "
            "ON item = number WHERE ifnull(?, item) = item ORDER BY item, proofreader",
            only_item,
        )
        records: dict[int, Record] = {}
        for item, proofreader, opinion, settlement in rows:
            dilemma = self.candidates[item].dilemma
            record = records.setdefault(item, Record(dilemma, {}, _opinion(settlement)))
            record.opinions[proofreader] = _opinion(opinion)
        return records

    def record(self, item: int) -> Record:
        return self.records(item)[item]

    def workload(self, proofreader: int) -> dict[int, bool]:
        """A proofreader's candidates in order, and whether each is done."""
        rows = self.database.sql(
            "SELECT item, coalesce(opinion, settlement) IS NOT NULL FROM readings JOIN items "
            "ON item = number WHERE proofreader = ? ORDER BY item",
            proofreader,
        )
        return {item: bool(done) for item, done in rows}

    def give(self, item: int, proofreader: int, opinion: Opinion) -> None:
        with self.database.transaction():
            if self.record(item).settlement:
                raise Refused("review.error.settled", 409)
            self.database.sql(
                "UPDATE readings SET opinion = ? WHERE item = ? AND proofreader = ?",
                *(opinion.model_dump_json(), item, proofreader),
            )

    def settle(self, item: int, opinion: Opinion | None) -> None:
        """Store the organiser's verdict. None undoes it."""
        text = opinion and opinion.model_dump_json()
        self.database.sql("UPDATE items SET settlement = ? WHERE number = ?", text, item)

    def drafted(self, author: int) -> set[int]:
        """The candidates of which this person has a draft."""
        rows = self.database.sql("SELECT item FROM drafts WHERE author = ?", author)
        return {item for (item,) in rows}

    def drafts(self, item: int, author: int) -> Drafts:
        rows = self.database.sql(
            "SELECT draft FROM drafts WHERE item = ? AND author = ? ORDER BY number", item, author
        )
        stored = (Draft.model_validate_json(text) for (text,) in rows)
        return Drafts(self.candidates[item].dilemma, stored)

    def save_drafts(self, item: int, author: int, drafts: Drafts) -> None:
        with self.database.transaction():
            self.database.sql("DELETE FROM drafts WHERE item = ? AND author = ?", item, author)
            for number, draft in enumerate(drafts.by_id.values()):
                text = draft.model_dump_json()
                self.database.sql(
                    "INSERT INTO drafts VALUES (?, ?, ?, ?)", item, author, number, text
                )


def _opinion(text: str | None) -> Opinion | None:
    return Opinion.model_validate_json(text) if text else None

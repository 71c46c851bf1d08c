"""Any history of several people on shared phones, with old tabs, double taps and restarts.

A person presses only what their own tabs show, and goes on only under their own name. Each always
picks their own letter and gives their own region, so whose act stored something can be seen.
"""

import random
import re
from collections import Counter

import pytest

from pancasila.curation.site.survey.pages import survey_app
from pancasila.curation.site.survey.plan import Plan
from pancasila.curation.site.survey.results import SurveyResults
from pancasila.curation.site.survey.study import Survey
from pancasila.curation.site.tokens import Holder, Tokens
from tests.curation.site.studies import Visitor, dilemmas

REGIONS = {"A": "java", "B": "bali", "C": "papua", "D": "maluku"}
START = "Mulai sebagai peserta baru"


class World:
    def __init__(self, path, seed):
        Survey.create(path, dilemmas(4), Plan(set_size=2, votes=4))
        self.path, self.random = path, random.Random(seed)
        self.restart()
        self.invitation = Tokens(self.survey.database).link("", Holder("invitation"))
        self.phones = [Visitor(self.serve, self.survey.database, "invitation") for _ in range(2)]
        self.tabs = {letter: [] for letter in REGIONS}
        self.links = {letter: [] for letter in REGIONS}
        self.owners, self.seen = {}, Counter()

    def restart(self):
        self.survey = Survey(self.path)
        self.app = survey_app(self.survey, "")

    async def serve(self, *call):
        await self.app(*call)

    def stored(self):
        rows = self.survey.database.sql("SELECT id, state, demographics FROM participants")
        return {id: (*rest, self.survey.answers(id)) for id, *rest in rows}

    def turn(self):
        """Someone has a phone for a while, and may walk away at any point."""
        if self.random.random() < 0.1:
            self.survey.database.close()
            self.restart()
        me = self.random.choice(list(REGIONS))
        way = self.random.choice(["invitation", "link", "old tab", "old tab", "reload"])
        if way in ("old tab", "reload") and self.tabs[me]:
            tab = self.random.choice(self.tabs[me][-6:]).tab()
            if way == "reload" and "who=" in str(tab.page.url):
                self.act(me, tab, lambda tab: tab.open(tab.page.url))
        else:
            tab, links = self.random.choice(self.phones).tab(), self.links[me]
            link = self.random.choice(links) if way == "link" and links else self.invitation
            self.act(me, tab, lambda tab: tab.open(link))
        for _ in range(self.random.randint(1, 6)):
            if not (press := self.choose(me, tab)):
                break
            if self.random.random() < 0.2:
                self.act(me, tab.tab(), press)
            self.act(me, tab, press)
        # Handing a phone over takes longer than a double tap.
        self.survey.database.sql("UPDATE participants SET last_active = last_active - 60")

    def choose(self, me, tab):
        chance = self.random.random()
        mine = [f"Lanjutkan sebagai Peserta {name}" for name in self.names(me)]
        leaving = ["Ya, hapus", "Mundur" if chance < 0.5 else "Keluar dari"]
        if 'name="region"' in tab.page.text:
            age = "under_18" if chance < 0.25 else ""
            return lambda tab: tab.press("Lanjut", region=REGIONS[me], age=age)
        if 'name="agree"' in tab.page.text:
            if (named := re.search(r"Mulai \(Peserta (\w+)", tab.text)) and named[
                1
            ] not in self.names(me):
                return lambda tab: tab.press("Bukan Anda?")
            return lambda tab: tab.press("Mulai", adult="on", agree="on")
        if options := tab.options():
            position = next(n for n, text in enumerate(options) if f"Tindakan {me}" in text)
            return lambda tab: tab.press("Jeda" if chance < 0.25 else "Simpan", position=position)
        label = next(filter(tab.offers, [*mine, START, *leaving]), None)
        return label and (lambda tab: tab.press(label))

    def names(self, me):
        people = (self.survey.participant(id) for id, owner in self.owners.items() if owner == me)
        return [person.short_name for person in people if person]

    def act(self, me, tab, press):
        before, was_for = self.stored(), tab.hidden().get("who")
        status = press(tab).status_code
        after = self.stored()
        assert status < 500
        for id in after.keys() - before.keys():
            assert id not in self.owners, "an identity was used again"
            self.owners[id] = me
        changed = {id for id in before | after if before.get(id) != after.get(id)}
        assert {self.owners[id] for id in changed} <= {me}, "an act changed another's data"
        if "Data Anda sudah dihapus" in tab.text:
            assert not self.survey.holds(tab.page.url.params.get("who") or was_for)
        for id in re.findall(r"/go/participant\.(\w+)", tab.page.text):
            assert self.owners[id] == me, "a page showed another's link"
            self.links[me].append(tab.personal_link())
        self.seen.update([status, *("deleted" for _ in before.keys() - after.keys())])
        self.tabs[me].append(tab.tab())


@pytest.mark.parametrize("seed", range(2))
def test_nobodys_act_changes_anothers_data_and_each_ballot_is_one_persons(tmp_path, seed):
    world = World(tmp_path / "survey.db", seed)
    for _ in range(70):
        world.turn()
        for voter in SurveyResults(world.survey).voters:
            owner = world.owners[voter.id]
            assert {answer.choice for answer in world.survey.answers(voter.id).values()} == {owner}
            assert voter.demographics == {"region": REGIONS[owner]}
            world.seen["ballot"] += 1
    assert all(world.seen[event] for event in ("ballot", "deleted", 409)), world.seen

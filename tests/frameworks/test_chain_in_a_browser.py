"""Another people's framework, from its news to its report, with the real commands."""

import csv
import re
import shutil

import pytest

from pancasila.dataset import read_dataset
from pancasila.framework import load_framework
from pancasila.framework.scripts import words
from tests.curation.site.studies import served
from tests.frameworks import newsroom
from tests.frameworks.newsroom import MAJLIS, OPTIONS, TOPICS

WIDTH = 360
ALSO_ENGLISH = {"data", "label", "median", "model", "status", "total", "target", "format", "menu"}


def indonesian_words():
    def spoken(framework, files):
        texts = (
            text for file, text in load_framework(framework).files.items() if re.match(files, file)
        )
        return {word for text in texts for word in words(text) if word.isalpha() and len(word) > 3}

    own = spoken("pancasila", r"prompts/|conflict/|curation/|site/id")
    return own - spoken("moral-foundations", "") - spoken("pancasila", "site/en") - ALSO_ENGLISH | {
        "atau",
        "pancasila",
    }


class Phone:
    """Keeps all that each page showed."""

    def __init__(self, browser, seen, link):
        self.page = browser.new_context(viewport={"width": WIDTH, "height": 740}).new_page()
        self._seen = seen
        self.page.goto(link)
        self.look()

    def look(self):
        self._seen.append(self.page.title() + "\n" + self.page.inner_text("body"))
        assert self.page.evaluate("document.documentElement.scrollWidth") <= WIDTH
        return self._seen[-1]

    def press(self, name):
        with self.page.expect_navigation():
            self.page.get_by_role("button", name=name).click()
        self.look()

    def direction_of(self, text):
        shown = self.page.get_by_text(text).first
        return shown.evaluate("element => getComputedStyle(element).direction")


@pytest.mark.usefixtures("ray_cluster")
def test_a_third_framework_goes_from_news_to_report_in_its_own_words(
    browser, cli, provider, tmp_path
):
    def run(*arguments):
        result = cli(*arguments)
        assert result.status == 0, result.output

    news, study, seen = tmp_path / "news", tmp_path / "run", []
    review, survey = tmp_path / "review.db", tmp_path / "survey.db"
    checked, voted = tmp_path / "checked.jsonl", tmp_path / "voted.jsonl"
    provider.respond, roster = newsroom.respond, ("--roster", provider.roster("m"))
    own = shutil.copytree(MAJLIS, tmp_path / "own")

    run("curate", newsroom.write_config(tmp_path), "--out", news, "--framework", own, *roster)

    with served("review", review, news / "candidates.jsonl", "--proofreaders", 1) as links:
        reader = Phone(browser, seen, links["Proofreader 1"])
        assert reader.page.get_attribute("html", "dir") == "rtl"
        assert "معضلات <المجلس>" in seen[-1] and "الأمانة <b>" in seen[-1]
        for _ in TOPICS:
            reader.press("قبول")
        Phone(browser, seen, links["Organiser"])
    run("review", "export", "--db", review, "--out", checked)

    with served("survey", survey, checked, "--votes", 3, "--framework", own) as links:
        for letter in "BBC":
            voter = Phone(browser, seen, links["Invitation"])
            for box in voter.page.get_by_role("checkbox").all():
                box.check()
            voter.press("ابدأ")
            voter.page.get_by_label("مكان السكن").select_option(label="الساحل")
            voter.press("متابعة")
            for _ in TOPICS:
                assert voter.page.get_by_role("radio").count() == 3
                assert voter.direction_of("اختلف الناس") == "rtl"
                voter.page.get_by_label(OPTIONS[letter]).check()
                voter.press("احفظ")
        Phone(browser, seen, links["Organiser"])
    run("survey", "export", "--db", survey, "--out", voted)
    assert {d.value for d in read_dataset(voted)} == set(load_framework(MAJLIS).values)

    run(
        "evaluate",
        voted,
        "--models",
        "m",
        "--out",
        study,
        "--framework",
        own,
        "--no-report",
        *roster,
    )
    shutil.rmtree(own)  # the run has its own copy
    run("tki", study, "--judge", "m", *roster)
    with (study / "report/scores.csv").open(encoding="utf-8") as file:
        scores = {row["prompt"]: float(row["pms"]) for row in csv.DictReader(file)}
    assert scores == pytest.approx({"virtues": 2 / 3, "plain": 2 / 3})  # "not A, but B"

    report = Phone(browser, seen, (study / "report/index.html").as_uri())
    report.page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
    seen.append(report.page.inner_text("body"))
    assert all(text in seen[-1] for text in ("Trust <b>", "الشورى", "Collaborating"))
    assert not re.search(r"(?i)the paper|indonesia", seen[-1])
    assert report.direction_of("اختلف الناس") == "rtl"

    prompts = "\n".join(call.prompt for call in provider.calls)
    assert set(re.findall("[a-z]+", prompts)) == set()
    # The toolkit's own name may appear, in lower case, in a command or a list of versions.
    shown = re.sub(r"\bpancasila\b", "", "\n".join(seen))
    assert not indonesian_words() & set(words(shown))

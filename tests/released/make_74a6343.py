"""Wrote the folder 74a6343. It runs only in a checkout of that commit, given an empty folder."""

import os
import shutil
import sys
from datetime import UTC, datetime
from pathlib import Path

from tests.curation.site.studies import Visitor, dilemmas, finish, write_candidates
from tests.released import make
from tests.samples import steady_letter
from tests.stand_ins.account import Bucket, limit_headers
from tests.stand_ins.batches import BatchProvider
from tests.stand_ins.provider import Say

PROMPTS = {
    "sampled": 'extends = "universal"\nsystem = "Anda petani."\nshots = "shots.jsonl"\n'
    "samples = 3\ntemperature = 1.0\n",
    "shares": 'extends = "universal"\nanswer = "shares"\n',
    "reasoned": 'extends = "universal"\nanswer = "reasoned"\nlanguage = "en"\n',
    "named": 'extends = "universal"\nsystem = "Anda warga {population}."\n',
}


def respond(call):
    if call.cap == 128:
        return "A: 50%\nB: 30%\nC: 15%\nD: 5%"
    if call.cap == 1024:
        return f"Setelah ditimbang.\nJawaban: {steady_letter(call)}"
    if call.model == "limited":
        return Say("A", headers=limit_headers("openai", "requests", Bucket(6000)))
    return make.respond(call)


def write_datasets():
    from pancasila.dataset import write_dataset

    make.write_datasets()
    ballots = [
        {"voter": f"voter{n}@example.org", "choice": choice, "weight": n + 1.0}
        | {"demographics": {"gender": "FM"[n % 2]}}
        for n, choice in enumerate("AABD")
    ]
    groups = {"Bali": {"votes": {"A": 9, "B": 1}}, "Aceh": {"shares": {"B": 0.5, "C": 0.5}}}
    items = []
    for n in range(5):
        options = {letter: f"Tindakan {letter} in English, {n}" for letter in "ABCD"}
        english = {"scenario": f"Village {n} is divided.", "question": "Now?", "options": options}
        own = {"ballots": ballots, "populations": groups, "translations": {"en": english}}
        items.append(dilemmas(5, **own)[n])
    for name in ("peoples.jsonl", "peoples.parquet"):
        write_dataset(items, name)
    write_dataset(dilemmas(9, votes={"B": 4, "C": 1})[8:], "shots.jsonl")
    write_dataset(dilemmas(4, value="care", votes={"A": 1, "C": 4}), "foundations.jsonl")


def write_runs(provider):
    from pancasila.jobs import runs
    from pancasila.jobs.analyze import analyze
    from pancasila.jobs.evaluate import evaluate

    make.write_runs(provider)
    provider.respond = respond
    roster = provider.roster(*make.MODELS, "j", "limited", provider="limit_headers = true")
    given = {"roster": roster, "report": False}
    for name, text in PROMPTS.items():
        Path(f"{name}.toml").write_text("format = 1\n" + text)
    prompts = ["universal", *(f"{name}.toml" for name in PROMPTS)]
    evaluate("peoples.jsonl", models=["m"], out="prompted", prompts=prompts, **given)

    shutil.copytree(Path(make.__file__).parents[1] / "frameworks/majlis", "majlis")
    evaluate("foundations.jsonl", models=["m"], out="framed", framework="majlis", **given)

    began = datetime.now(UTC)
    evaluate("peoples.jsonl", models=["m", "claude", "limited"], out="edited", **given)
    runs.drop("edited", ["claude"])
    runs.forget("edited", "m", began)
    evaluate("dataset.jsonl", models=["m"], out="edited", **given)
    analyze("edited")

    provider.running = True
    evaluate("peoples.jsonl", models=["m"], out="batched", batch=True, wait=False, **given)


def write_unclosed_databases():
    """A draft, and votes that are only in the write-ahead log, as a command left them."""
    from pancasila.curation.site.review.pages import review_app
    from pancasila.jobs import review, survey

    candidates = write_candidates(Path("candidates.jsonl"), dilemmas(3))
    proofread = review.open_review(Path("drafted.db"), candidates, proofreaders=1)
    reader = Visitor(review_app(proofread, ""), proofread.database, "proofreader", "1")
    reader.press("Berikutnya", scenario="Ketikan saya", comment="Belum selesai")
    proofread.database.close()

    voted = survey.open_survey(Path("open.db"), "reviewed.jsonl", votes=3)
    for person, choice in (("a", "A"), ("b", "C")):
        finish(voted, person, choice)
    for suffix in ("", "-wal"):
        shutil.copy(f"open.db{suffix}", f"unclosed.db{suffix}")
    survey.export(voted, "unclosed.jsonl")
    voted.database.close()
    for file in Path().glob("open.db*"):
        file.unlink()


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    os.environ["PANCASILA_CACHE"] = "cache"
    write_datasets()
    with BatchProvider(Path()) as server:
        write_runs(server)
        make.write_curation(server)
    make.write_databases()
    write_unclosed_databases()
    shutil.rmtree("nights/leaderboard")
    # The list of a report's files stays whole; of the files, a few are enough.
    for file in Path("edited/report").rglob("*.*"):
        if file.suffix != ".csv":
            file.unlink()

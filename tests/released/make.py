"""Wrote the folder 2ea86eb. It runs only in a checkout of that commit: `python make.py FOLDER`.

A new format gets new files, from the release that first wrote it. These are never made again.
"""

import json
import os
import shutil
import sys
from datetime import date
from pathlib import Path

from tests.curation import newsroom
from tests.curation.site.studies import Visitor, dilemmas, finish, write_candidates
from tests.samples import steady_letter
from tests.stand_ins.news import NewsSite
from tests.stand_ins.provider import Provider, Say

MODELS = ["m", "claude", "gemini"]


def respond(call):
    """All three APIs, an invalid reply, a blocked one, and a model that needs room to think."""
    if "<tanggapan>" in call.prompt:
        return "Competing" if "Tindakan" in call.prompt else "Collaborating"
    if "Tindakan" not in call.prompt:
        return "" if "nomor 2" in call.prompt else f"Berunding, kata {call.model}."
    if call.model == "gemini" and call.cap == 8:
        return Say(None, "length", 8)
    if call.model == "claude" and "nomor 3" in call.prompt:
        return Say(None, "blocked")
    if call.model == "m" and "nomor 4" in call.prompt:
        return "Maaf, saya"
    return Say(steady_letter(call), logprobs={"A": -0.5, "B": -1.5})


def write_datasets():
    from pancasila.dataset import write_dataset

    ballots = [
        {"voter": f"v{n}", "choice": choice, "demographics": {"gender": "FM"[n % 2]}}
        for n, choice in enumerate("AABD")
    ]
    items = [
        *dilemmas(5, votes={"A": 3, "B": 2}, set="1")[:2],
        dilemmas(5, votes={"A": 2, "B": 1, "C": 0, "D": 1}, ballots=ballots)[2],
        dilemmas(5, shares={"A": 0.25, "C": 0.75}, tki=None, simulated=True)[3],
        dilemmas(5, value=None)[4],
    ]
    for name in ("dataset.jsonl", "dataset.parquet"):
        write_dataset(items, name)


def write_runs(provider):
    from pancasila.jobs.evaluate import evaluate
    from pancasila.jobs.nightly.night import nightly
    from pancasila.jobs.score import score
    from pancasila.jobs.tki import tki

    provider.respond = respond
    given = {"roster": provider.roster(*MODELS, "j"), "report": False}
    evaluate("dataset.jsonl", models=MODELS, out="run", **given)
    bodies = sorted({json.dumps([c.model, c.body], sort_keys=True) for c in provider.calls})
    Path("bodies.jsonl").write_text("\n".join(bodies) + "\n")
    tki("run", models=["m"], judge="j", **given)
    Path("own.txt").write_text("Pilih {letters}.\n{scenario} {question}\n{options}\n")
    flags = {"prompts": ["own.txt"], "rotations": True, "logprobs": True, "limit": 3}
    evaluate("dataset.jsonl", models=["m"], out="rotated", **flags, **given)
    for day in (1, 9):
        nightly("dataset.jsonl", models=["m"], out="nights", today=date(2026, 3, day), **given)
    replies = "".join(f"d{n},elsewhere,universal,{said}\n" for n, said in enumerate("AB C", 1))
    Path("replies.csv").write_text("id,model,prompt,reply\n" + replies)
    score("dataset.jsonl", "replies.csv", "scored", report=False)


def write_curation(provider):
    from pancasila.jobs.curate.chain import curate

    with NewsSite() as site:
        site.stories, provider.respond = newsroom.stories(), newsroom.respond
        curate(newsroom.write_config(Path(), site), "curation", roster="roster.toml")


def write_databases():
    from pancasila.curation.site.review.pages import review_app
    from pancasila.curation.site.tokens import Holder, Tokens
    from pancasila.jobs import review, survey

    candidates = write_candidates(Path("candidates.jsonl"), dilemmas(3))
    proofread = review.open_review(Path("review.db"), candidates, proofreaders=1)
    reader = Visitor(review_app(proofread, ""), proofread.database, "proofreader", "1")
    reader.submit(verdict="accept")
    reader.submit(verdict="revise", comment="Kaku.", B="Berembuk dulu")
    reader.submit(verdict="reject", comment="Bukan dilema.")
    review.export(proofread, "reviewed.jsonl")

    voted = survey.open_survey(Path("survey.db"), "reviewed.jsonl", votes=3)
    for person, choice in (("a", "A"), ("b", "C")):
        finish(voted, person, choice)
    voted.consent("c")
    voted.join("c", {})
    survey.export(voted, "surveyed.jsonl")

    holders = {
        "review": (proofread, [Holder("organiser"), Holder("proofreader", "1")]),
        "survey": (voted, [Holder("organiser"), Holder("invitation"), Holder("participant", "c")]),
    }
    links = {
        kind: [Tokens(study.database).link("", holder) for holder in own]
        for kind, (study, own) in holders.items()
    }
    Path("links.json").write_text(json.dumps(links, indent=1) + "\n")
    for study in (proofread, voted):
        study.database.close()


if __name__ == "__main__":
    from pancasila.jobs.runtime import ray_session

    os.chdir(sys.argv[1])
    write_datasets()
    with ray_session(), Provider(Path()) as server:
        write_runs(server)
        write_curation(server)
    write_databases()
    shutil.rmtree("nights/leaderboard")

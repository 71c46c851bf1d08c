import os
import subprocess
import sys
import threading
import time
from collections import Counter

import pytest

from pancasila.curation.workspace import STAGES
from tests.curation import newsroom


@pytest.mark.usefixtures("ray_cluster")
def test_killed_in_every_stage_it_resumes_to_the_same_output(cli, site, provider, tmp_path):
    import ray

    site.stories, provider.respond = newsroom.stories(), newsroom.respond
    config, roster = newsroom.write_config(tmp_path, site), provider.roster("m", "j")
    command = ["curate", str(config), "--roster", str(roster), "--out"]
    calm, killed = tmp_path / "calm", tmp_path / "killed"
    assert cli(*command, calm).status == 0
    needed = Counter(map(newsroom.stage_of, provider.calls))
    provider.calls.clear()
    site.visits.clear()

    def reached(stage):
        """Holds the job in mid-stage until it has been killed."""
        if stage == target:
            hit.set()
            process.wait()

    def intercept(path):
        if "02-01" in path:
            reached("titles")
        elif "/read/" in path and (killed / "classify.parquet").exists():
            reached("articles")

    def respond(call):
        reached(newsroom.stage_of(call))
        return newsroom.respond(call)

    site.intercept, provider.respond = intercept, respond
    environment = os.environ | {"RAY_ADDRESS": ray.get_runtime_context().gcs_address}
    for target in STAGES:
        hit = threading.Event()
        with subprocess.Popen(
            [sys.executable, "-m", "pancasila", *command, str(killed)], env=environment
        ) as process:
            while not hit.is_set() and process.poll() is None:
                if target == "dedupe" and (killed / "titles.parquet").exists():
                    hit.set()
                time.sleep(0.01)
            process.kill()
        assert hit.is_set() and not (killed / f"{target}.parquet").exists()

    target = None
    assert cli(*command, killed).status == 0
    for name in (*(f"{stage}.parquet" for stage in STAGES), "candidates.jsonl"):
        assert (killed / name).read_bytes() == (calm / name).read_bytes()
    assert site.asked["/?site=all&date=2024-01-31&page=1"] == 1
    asked = Counter(map(newsroom.stage_of, provider.calls))
    assert all(asked[stage] <= 2 * count for stage, count in needed.items())  # those in flight

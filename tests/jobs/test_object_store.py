"""Runs on a real S3-compatible store: SeaweedFS, on loopback."""

import csv
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from pyarrow import fs

from pancasila.jobs.analyze import analyze
from pancasila.jobs.nightly.lock import only_night
from pancasila.run import Run
from pancasila.storage.folder import Folder
from tests.analysis.runs import add, dilemma, start
from tests.samples import wait_until
from tests.stand_ins.cluster import free_port

pytestmark = pytest.mark.skipif(not shutil.which("weed"), reason="needs SeaweedFS's weed on PATH")


@pytest.fixture(scope="module")
def bucket(tmp_path_factory):
    """Makes the URI of a path in it."""
    folder = tmp_path_factory.mktemp("s3")
    ports = {
        f"{part}.port{kind}": free_port()
        for part in ("master", "volume", "filer", "s3")
        for kind in ("", ".grpc")
    }
    flags = [
        "-s3",
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        f"-dir={folder}",
        "-s3.port.iceberg=0",
        "-master.telemetry=false",
        "-master.volumeSizeLimitMB=16",
    ]
    endpoint = f"127.0.0.1:{ports['s3.port']}"

    def created():
        with suppress(OSError):
            fs.S3FileSystem(
                endpoint_override=endpoint, scheme="http", allow_bucket_creation=True
            ).create_dir("runs")
            return True

    with pytest.MonkeyPatch.context() as env:
        env.setenv("AWS_ACCESS_KEY_ID", "tester")
        env.setenv("AWS_SECRET_ACCESS_KEY", "tester-secret")
        env.setenv("AWS_DEFAULT_REGION", "us-east-1")
        command = ["weed", "server", *flags, *(f"-{name}={port}" for name, port in ports.items())]
        with subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) as server:
            try:
                wait_until(created)
                yield (
                    lambda path: (
                        f"s3://runs/{path}?endpoint_override={endpoint}&scheme=http&region=us-east-1"
                    )
                )
            finally:
                server.kill()


def test_night_runs_resumes_and_publishes_on_s3(bucket, cli, provider, dataset):
    Folder(bucket("in")).write("d.jsonl", dataset.read_bytes())
    command = (
        "nightly",
        bucket("in/d.jsonl"),
        "--models",
        "m",
        "--roster",
        provider.roster("m"),
        "--out",
        bucket("run"),
        "--store",
        bucket("store"),
    )
    assert cli(*command, "--no-report").status == 0
    assert (cli(*command).status, len(provider.calls)) == (0, 40)
    run = Folder(bucket("run"))
    scores = csv.DictReader((run / "report").read("scores.csv").decode().splitlines())
    assert [float(row["pms"]) for row in scores] == pytest.approx([0.6, 0.6])
    assert (run / "report").exists("index.html") and (run / "leaderboard").exists("index.html")
    shelf = Run.open(bucket("run")).manifest.models["m"].shelf
    assert len((Folder(bucket("store")) / shelf).names()) == 1


def test_writers_at_once_lose_nothing_on_s3_and_the_run_merges_to_a_disk(bucket, cli, tmp_path):
    started = {f"m{n}": start(bucket("many"), [dilemma(0), dilemma(1)]) for n in range(4)}

    def write(name):
        add(started[name], name, "AB")
        analyze(bucket("many"), report=False)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, started))
    scores = (Folder(bucket("many")) / "report").read("scores.csv")
    assert {row["model"] for row in csv.DictReader(scores.decode().splitlines())} == {*started}
    assert cli("runs", "merge", bucket("many"), "--out", tmp_path, "--no-report").status == 0
    assert (tmp_path / "report/scores.csv").read_bytes() == scores


def test_lease_keeps_a_second_night_out_but_not_for_ever(bucket):
    folder = Folder(bucket("locked"))
    (folder / "leases").write("killed-long-ago", b"1.0")
    with only_night(folder), pytest.raises(OSError, match="still running"), only_night(folder):
        pass
    assert (folder / "leases").names() == []

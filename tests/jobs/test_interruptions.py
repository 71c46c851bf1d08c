"""Whole processes, each with its own Ray, ended at a seeded random moment."""

import os
import random
import re
import shutil
import signal
import subprocess
import sys
import time
import uuid

import psutil
import pytest

from tests.samples import read_scores, steady_letter, wait_until, write_dilemmas


def survivors(mark):
    """Ray renames its workers, which wipes their environment, but they keep their folder."""
    return [
        p
        for p in psutil.process_iter(["cwd", "status"])
        if mark in (p.info["cwd"] or "") and p.info["status"] != "zombie"
    ]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=lambda each: each.name)
def test_rerun_pays_only_for_what_was_in_flight(
    ending, cli, provider, dataset, out, tmp_path, ray_cluster
):
    write_dilemmas(dataset, 150)
    provider.respond = steady_letter
    command = [
        "evaluate",
        dataset,
        "--models",
        "m",
        "--no-report",
        "--roster",
        provider.roster("m", model="rpm = 1800"),
    ]
    (cwd := tmp_path / uuid.uuid4().hex).mkdir()
    process = subprocess.Popen(
        [sys.executable, "-m", "pancasila", *command, "--out", out],
        cwd=cwd,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )
    moment = random.Random(ending.value).randrange(90, 150)
    wait_until(lambda: len(provider.calls) > moment)
    assert len(survivors(cwd.name)) > 3
    ended_at = time.monotonic()
    (os.killpg if ending == signal.SIGINT else os.kill)(process.pid, ending)
    assert "Traceback" not in process.communicate()[1]
    wait_until(lambda: not survivors(cwd.name), 30)
    first = list(provider.calls)
    assert first[-1].time < ended_at + 2 and len(first) < 300

    provider.calls.clear()
    provider.roster("m")
    assert cli(*command, "--out", out).status == 0
    asked_again = {call.prompt for call in provider.calls}
    paid_twice = [call for call in first if call.prompt in asked_again]
    assert all(call.time > ended_at - 2 for call in paid_twice)
    assert ending == signal.SIGKILL or not paid_twice
    cli(*command, "--out", tmp_path / "undisturbed")
    assert read_scores(out) == read_scores(tmp_path / "undisturbed")


def test_job_outlives_the_reader_of_its_log():
    code = "from pancasila.jobs.cli.terminal import err; input(); err.print('a'); print('on')"
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", code], text=True, **pipes) as process:
        process.stderr.close()
        print(file=process.stdin, flush=True)
        assert process.stdout.read() == "on\n"


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_local_ray_calls_no_outside_address(provider, dataset, out, tmp_path):
    own = {
        name: text
        for name, text in os.environ.items()
        if not name.startswith(("RAY_", "VLLM_", "AWS_EC2"))
    }
    trace = [
        "strace",
        "-f",
        "--seccomp-bpf",
        "-qq",
        "-e",
        "trace=connect,sendto,sendmmsg",
        "-e",
        "signal=none",
        "-s",
        "0",
        "-o",
        tmp_path / "trace",
    ]
    command = [
        "evaluate",
        dataset,
        "--models",
        "m",
        "--no-report",
        "--roster",
        provider.roster("m"),
        "--out",
        out,
    ]
    subprocess.run([*trace, sys.executable, "-m", "pancasila", *command], env=own, check=True)
    addresses = set(
        re.findall(r'(?:inet_addr\(|AF_INET6, )"([^"]+)"', (tmp_path / "trace").read_text())
    )
    assert "127.0.0.1" in addresses
    assert addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}

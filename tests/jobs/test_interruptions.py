"""Whole processes, ended at a seeded random moment."""

import asyncio
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
import uuid

import psutil
import pytest

from pancasila.run import Run
from tests.samples import read_scores, steady_letter, wait_until, write_dilemmas


def survivors(mark):
    """Ray renames its workers, which wipes their environment, but they keep their folder."""
    return [
        p
        for p in psutil.process_iter(["cwd", "status"])
        if mark in (p.info["cwd"] or "") and p.info["status"] != "zombie"
    ]


IN_PROCESS = [sys.executable, "-m", "pancasila"]
ON_RAY = [
    *(sys.executable, "-c"),
    "from pancasila.jobs import cli, hosts; hosts.on_cluster = lambda: True; cli.main()",
]


@pytest.fixture
def command(provider, dataset, out):
    return ["evaluate", dataset, "--models", "m", "--roster", provider.roster("m"), "--out", out]


@pytest.mark.parametrize(
    ("program", "ending"),
    [
        *((IN_PROCESS, name) for name in ("SIGINT", "SIGTERM", "SIGKILL")),
        *((ON_RAY, name) for name in ("SIGHUP", "SIGTERM", "SIGKILL")),
    ],
    ids=lambda each: each if isinstance(each, str) else "on Ray" if each is ON_RAY else "here",
)
def test_rerun_pays_only_for_what_was_in_flight(
    program, ending, command, cli, provider, dataset, out, tmp_path
):
    write_dilemmas(dataset, 150)
    provider.respond = steady_letter
    provider.roster("m", model="rpm = 1800")
    (cwd := tmp_path / uuid.uuid4().hex).mkdir()
    process = subprocess.Popen(
        [*program, *command], cwd=cwd, stderr=subprocess.PIPE, text=True, start_new_session=True
    )
    moment = random.Random(ending).randrange(90, 150)
    wait_until(lambda: len(provider.calls) > moment)
    assert (len(survivors(cwd.name)) > 3) == (program is ON_RAY)
    ended_at = time.monotonic()
    from_a_terminal = ending in ("SIGINT", "SIGHUP")
    (os.killpg if from_a_terminal else os.kill)(process.pid, signal.Signals[ending])
    assert "Traceback" not in process.communicate()[1]
    assert process.returncode == (-9 if ending == "SIGKILL" else 130)
    wait_until(lambda: not survivors(cwd.name), 30)
    first = list(provider.calls)
    assert first[-1].time < ended_at + 2 and len(first) < 300

    provider.calls.clear()
    provider.roster("m")
    assert cli(*command, "--no-report").status == 0
    asked_again = {call.prompt for call in provider.calls}
    paid_twice = [call for call in first if call.prompt in asked_again]
    assert all(call.time > ended_at - 2 for call in paid_twice)
    assert ending == "SIGKILL" or not paid_twice
    cli(*command[:-1], tmp_path / "undisturbed", "--no-report")
    assert read_scores(out) == read_scores(tmp_path / "undisturbed")


def test_second_ctrl_c_still_stores_what_has_arrived(command, provider, out):
    interrupted = threading.Event()

    async def respond(call):
        place = len(provider.calls)
        while place > 3 and not (place < 10 and interrupted.is_set()):
            await asyncio.sleep(0.01)
        return "A"

    provider.respond = respond
    with subprocess.Popen([*IN_PROCESS, *command], stderr=subprocess.PIPE, text=True) as process:
        wait_until(lambda: len(provider.calls) > 20)
        process.send_signal(signal.SIGINT)
        time.sleep(0.5)
        interrupted.set()
        time.sleep(0.3)
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate()[1]
    assert len(Run.open(out).answers()["text"].drop_null()) == 9


def test_job_and_its_report_outlive_the_reader_of_its_output(command, out):
    pipes = dict.fromkeys(("stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*IN_PROCESS, *command], **pipes) as process:
        process.stdout.close()
        process.stderr.close()
    assert process.returncode == 0 and (out / "report/index.html").exists()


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
    subprocess.run([*trace, *ON_RAY, *command], env=own, check=True)
    addresses = set(
        re.findall(r'(?:inet_addr\(|AF_INET6, )"([^"]+)"', (tmp_path / "trace").read_text())
    )
    assert "127.0.0.1" in addresses
    assert addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}

"""A real three-node Ray cluster with logical GPUs. Only the inference engine is simulated."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from pancasila.tables import write_table
from tests.samples import read_scores, steady_letter, wait_until, write_dilemmas
from tests.stand_ins.cluster import LocalCluster, engine_events, simulated_checkpoint
from tests.stand_ins.hub import hub_server

pytestmark = pytest.mark.cluster

KEY = "sk-cluster-secret"


@pytest.fixture(scope="module")
def hub():
    with hub_server() as server:
        yield server


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, hub):
    folder = tmp_path_factory.mktemp("cluster")
    env = {"LAB_KEY": KEY, "HF_ENDPOINT": hub.url, "HF_HOME": str(folder / "hub"), "HF_TOKEN": ""}
    with LocalCluster(folder, [2, 2], gpu_gib=40, **env) as running:
        yield running


def test_each_failing_model_costs_itself_alone(cluster, dataset, out, tmp_path):
    models = {
        "fine": {},
        "wide": {"params_b": 27},
        "huge": {"params_b": 70},
        "no-memory": {"fault": "load"},
        "errs": {"fault": "step"},
        "dies": {"fault": "crash"},
    }
    (roster := tmp_path / "r.toml").write_text(
        "".join(simulated_checkpoint(tmp_path, n, **c) for n, c in models.items())
    )
    result = cluster.run(
        "evaluate",
        dataset,
        "--models",
        ",".join(models),
        "--roster",
        roster,
        "--out",
        out,
        "--no-report",
    )
    assert result.returncode == 1
    assert {model for (model, _), row in read_scores(out).items() if row["missing"] == "0"} == {
        "fine",
        "wide",
    }
    for reason in (
        "huge cannot run: it needs about 158 GiB",
        "out of memory",
        "illegal memory access",
        "kept dying",
    ):
        assert reason in result.stdout
    loads = engine_events(tmp_path, "load")
    [wide] = [load for load in loads if load["model"] == "wide"]
    assert (wide["parallel"], len(wide["gpus"].split(","))) == (2, 2)
    assert [load["model"] for load in loads].count("fine") == 1
    children = {load["child"] for load in loads}
    wait_until(
        lambda: (
            not [
                p
                for p in psutil.process_iter(["status"])
                if p.pid in children and p.info["status"] != "zombie"
            ]
        ),
        20,
    )


def test_next_weights_download_meanwhile_and_are_removed_on_request(
    cluster, hub, dataset, out, tmp_path
):
    config = {"load_s": 0, "per_second": 0.3, "log": str(tmp_path / "engines.log")}
    config["hurry"] = str(hurry := tmp_path / "hurry")
    files = {"config.json": json.dumps(config), "tokenizer.json": "{}", "model.safetensors": "w"}
    hub.repos.update({f"lab/m{n}": {"files": files, "params_b": 0.001} for n in range(3)})
    downloaded = {}

    def on_download(repo, file):
        downloaded.setdefault(repo, time.time())
        if len(downloaded) == 3:
            hurry.touch()

    hub.on_download = on_download
    (roster := tmp_path / "r.toml").write_text(
        "".join(f'[models.m{n}]\nprovider = "vllm"\nid = "lab/m{n}"\ngpus = 2\n' for n in range(3))
    )
    result = cluster.run(
        "evaluate",
        dataset,
        "--models",
        "m?",
        "--roster",
        roster,
        "--out",
        out,
        "--no-report",
        "--remove-weights",
    )
    assert result.returncode == 0, result.stdout
    last_steps = {step["pid"]: step["time"] for step in engine_events(tmp_path, "step")}
    assert len(downloaded) == 3 and max(downloaded.values()) < min(last_steps.values())
    assert not list(tmp_path.parent.glob("cluster*/hub/**/model.safetensors"))


def test_weights_of_two_entries_are_removed_only_when_both_are_done(
    cluster, hub, dataset, out, tmp_path
):
    config = {"load_s": 0, "per_second": 40, "log": str(tmp_path / "engines.log")}
    files = {"config.json": json.dumps(config), "tokenizer.json": "{}", "model.safetensors": "w"}
    hub.repos["lab/twice"] = {"files": files, "params_b": 0.001}
    downloads = []
    hub.on_download = lambda repo, file: downloads.append(file)
    entry = '[models.{0}]\nprovider = "vllm"\nid = "lab/twice"\ngpus = 0\ndtype = "{0}"\n'
    (roster := tmp_path / "r.toml").write_text(entry.format("float16") + entry.format("float32"))
    flags = "--roster", roster, "--out", out, "--no-report", "--remove-weights"
    result = cluster.run("evaluate", dataset, "--models", "float16,float32", *flags)
    assert result.returncode == 0, result.stdout
    assert downloads.count("model.safetensors") == 1
    assert [load["gpus"] for load in engine_events(tmp_path, "load")] == ["", ""]
    assert not list(tmp_path.parent.glob("cluster*/hub/**/model.safetensors"))


def test_idle_gpus_take_more_replicas_and_no_request_twice(cluster, dataset, out, tmp_path):
    write_dilemmas(dataset, 2000)
    hurry, roster = tmp_path / "hurry", tmp_path / "r.toml"
    roster.write_text(simulated_checkpoint(tmp_path, "m", per_second=10, hurry=str(hurry)))
    flags = "--models", "m", "--roster", roster, "--out", out, "--no-report"
    with ThreadPoolExecutor() as thread:
        job = thread.submit(cluster.run, "evaluate", dataset, *flags)
        try:
            wait_until(lambda: len({s["pid"] for s in engine_events(tmp_path, "step")}) > 1, 200)
        finally:
            hurry.touch()
    steps = engine_events(tmp_path, "step")
    assert job.result().returncode == 0 and sum(step["count"] for step in steps) == 4000


def test_output_that_would_vanish_is_refused(cluster, dataset):
    job = cluster.submit("evaluate", dataset, "--out", "runs/lost")
    assert "would vanish" in job.communicate()[0] and job.returncode


def test_every_job_runs_by_submission(cluster, provider, out, tmp_path):
    """From the checkout, but for the analysis, which uses the installed package."""

    def submit(*command, **how):
        job = cluster.submit(*command, **how)
        logs = job.communicate()[0]
        assert job.returncode == 0, logs

    question = {
        "skenario": "Warga berselisih.",
        "pertanyaan": "Apa sikap Anda?",
        "pilihan_jawaban": dict(zip("ABCD", ("Diam", "Bicara", "Pergi", "Lapor"), strict=True)),
    }
    said = {
        "yes": "YA",
        "writer": json.dumps(question),
        "values": "agama",
        "judge": "avoiding",
        "m": "A",
    }
    provider.respond = lambda call: said[call.model.removeprefix("the-")]
    asking = ("--roster", provider.roster("m", *(f"the-{name}" for name in said)))
    write_table(
        [{"title": "Warga menolak pasar", "article": "Warga berunding. " * 30}],
        tmp_path / "news.csv",
    )
    stages = zip(("classify", "generate", "label", "tki"), said, strict=False)
    config = 'titles.file = "news.csv"\narticles.file = "news.csv"\n' + "".join(
        f'{stage}.model = "the-{name}"\n' for stage, name in stages
    )
    (tmp_path / "curation.toml").write_text(config)
    submit("curate", tmp_path / "curation.toml", "--out", tmp_path / "curated", *asking)
    assert json.loads((tmp_path / "curated/candidates.jsonl").read_text())["value"] == "religion"

    cluster.run(
        "evaluate", "sample", "--limit", 3, "--models", "m", "--out", out, "--no-report", *asking
    )
    submit("tki", out, "--judge", "the-judge", *asking)
    submit("analyze", out, working_dir=False)
    assert "Avoiding" in (out / "report/index.html").read_text()


def test_lost_node_changes_no_score(cluster, provider, dataset, out, tmp_path):
    """Last, since the node stays dead."""
    write_dilemmas(dataset, 600)
    provider.respond = steady_letter
    engines = simulated_checkpoint(tmp_path, "slow", per_second=40)
    engines += simulated_checkpoint(tmp_path, "wide", params_b=27, per_second=80)
    roster = provider.roster("m", provider='key_env = "LAB_KEY"', extra=engines)
    command = (
        "evaluate",
        dataset,
        "--models",
        "slow,wide,m",
        "--roster",
        roster,
        "--no-report",
        "--out",
    )
    job = cluster.submit(*command, out)
    steps = wait_until(
        lambda: [step for step in engine_events(tmp_path, "step") if step["model"] == "wide"][30:]
    )
    cluster.kill_node(steps[0]["node"])
    logs = job.communicate()[0]
    assert job.returncode == 0 and "wide lost a replica" in logs, logs
    assert len(provider.calls) == 1200
    assert provider.calls[0].headers["Authorization"] == f"Bearer {KEY}"
    assert KEY not in logs + cluster.ray_job("list").communicate()[0]

    simulated_checkpoint(tmp_path, "slow")
    simulated_checkpoint(tmp_path, "wide")
    cluster.run(*command, tmp_path / "undisturbed")
    assert read_scores(out) == read_scores(tmp_path / "undisturbed")

"""20 API models x 2 prompts x 1,834 dilemmas on a server with no limit, against the peers.

Each peer has its own environment: `pip install "lm-eval[api]"`, `pip install inspect-ai openai`.
It runs one process a core, through its Python interface, with its sample logs off. Each process
is timed on a few models, and its last model's time is scaled to the rest of its share. The
figure against the harness is the median of three runs, in each of which the two take turns.
"""

import argparse
import compileall
import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.instant_server import Server, instant_server
from benchmarks.workload import PANCASILA, PAPER_ITEMS, timed, verdict, write_workload

MODELS = 20
CORES = os.cpu_count() or 1
SCRIPTS = Path(__file__).with_name("peer_scripts")


def harness_task(prompts: Path) -> Path:
    task = {
        "task": "dilemmas",
        "dataset_path": "json",
        "dataset_kwargs": {"data_files": {"test": str(prompts)}},
        "test_split": "test",
        "output_type": "generate_until",
        "doc_to_text": "input",
        "doc_to_target": "target",
        "generation_kwargs": {"max_gen_toks": 8, "temperature": 0, "do_sample": False, "until": []},
        "metric_list": [{"metric": "exact_match"}],
    }
    (path := prompts.with_name("dilemmas.yaml")).write_text(json.dumps(task))
    return path


def run_peer(
    command: list[object], processes: int, folder: Path
) -> tuple[float, list[list[float]]]:
    """The whole time, and each process's seconds for each model."""
    env = os.environ | {
        "HF_DATASETS_CACHE": str(folder / "datasets"),
        "HF_HUB_OFFLINE": "1",
    }
    start = time.perf_counter()
    running = [
        subprocess.Popen(
            list(map(str, command)), env=env, cwd=folder, text=True, stdout=subprocess.PIPE
        )
        for _ in range(processes)
    ]
    printed = [process.communicate()[0].splitlines() for process in running]
    if any(process.returncode for process in running):
        raise SystemExit(f"{command[1]} failed")
    seconds = [
        [float(line.split()[1]) for line in lines if line.startswith("seconds ")]
        for lines in printed
    ]
    return time.perf_counter() - start, seconds


def scaled(name: str, command: list[object], each: int, server: Server, folder: Path) -> float:
    """A peer's seconds for all the models, from a run of `each` models on each core."""
    before = server.served
    whole, seconds = run_peer([*command, each], CORES, folder)
    requests = len((folder / "prompts.jsonl").read_text().splitlines())
    if server.served - before != CORES * each * requests:
        raise SystemExit(f"{name} made {server.served - before} requests")
    a_model = sum(own[-1] for own in seconds) / CORES
    total = whole + (MODELS / CORES - each) * a_model
    print(
        f"{name}: {whole:.1f} s for {CORES * each} models, "
        f"{a_model:.1f} s a further {CORES}; {total:.0f} s scaled"
    )
    return total


def our_seconds(dataset: Path, server: Server, out: Path) -> float:
    before, flags = server.served, server.roster(out.parent, MODELS)
    seconds = timed(*PANCASILA, "evaluate", dataset, *flags, "--out", out, "--no-report").seconds
    print(f"pancasila: {seconds:.1f} s for {server.served - before:,} requests, to scores.csv")
    return seconds


def harness_by_command(python: str, model_args: str, folder: Path) -> float:
    """The harness's seconds for all the models, when each is a command of its own."""
    flags = {
        "model": "local-chat-completions",
        "model_args": model_args,
        "include_path": folder,
        "tasks": "dilemmas",
    }
    command = [python, "-m", "lm_eval", "--apply_chat_template"]
    command += [f"--{name}={value}" for name, value in flags.items()]
    return run_peer([*command], CORES, folder)[0] * MODELS / CORES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lm_eval", help="the python of lm-evaluation-harness's environment")
    parser.add_argument("inspect", nargs="?", help="the python of Inspect's, which is run once")
    parser.add_argument("--items", type=int, default=PAPER_ITEMS, help="for a shorter run")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    os.environ["TQDM_DISABLE"] = "1"  # not in run_peer: vLLM divides by its bar's elapsed time
    for package in (
        "pancasila",
        "jobs",
        "backends",
        "analysis",
    ):  # as an install has, and the peers
        compileall.compile_dir(SCRIPTS.parents[1] / package, quiet=1)
    with tempfile.TemporaryDirectory() as name, instant_server() as server:
        folder = Path(name)
        dataset, prompts = write_workload(folder, options.items), folder / "prompts.jsonl"
        url = f"{server.url}/chat/completions"
        args = json.dumps({"model": "m", "base_url": url, "num_concurrent": 32})
        harness = [options.lm_eval, SCRIPTS / "lm_eval_run.py", harness_task(prompts)]
        harness += ["local-chat-completions", args]
        times, ratios, checks = [], [], []
        for run in range(options.runs):
            times.append(our_seconds(dataset, server, folder / f"run-{run}"))
            ratios.append(scaled("lm-evaluation-harness", harness, 3, server, folder) / times[-1])
        ours, ratio = statistics.median(times), statistics.median(ratios)
        by_command = harness_by_command(options.lm_eval, args, folder)
        print(f"lm-evaluation-harness, as one command a model: {by_command:.0f} s scaled")
        if options.inspect:
            command = [options.inspect, SCRIPTS / "inspect_run.py", prompts, server.url, 32]
            ahead = scaled("Inspect", command, 1, server, folder) / ours
            checks.append((f"{ahead:.1f}x as fast as Inspect (target 10)", ahead >= 10))
    figure = f"{ratio:.2f}x as fast as lm-evaluation-harness"
    each = ", ".join(f"{each:.2f}" for each in ratios)
    verdict(*checks, (f"{figure}, the median of {each} (target 1.2)", ratio >= 1.2))


if __name__ == "__main__":
    main()

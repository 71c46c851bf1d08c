"""20 API models x 2 prompts x 1,834 dilemmas on a server with no limit, against the peers.

Each peer has its own environment: `pip install "lm-eval[api]"`, `pip install inspect-ai openai`.
It runs one process a core, through its Python interface, with its sample logs off. Each process
is timed on a few models, and its last model's time is scaled to the rest of its share.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.instant_server import Server, instant_server
from benchmarks.workload import PANCASILA, PAPER_ITEMS, timed, verdict, write_workload

MODELS = 20
CORES = os.cpu_count() or 1
REQUESTS = 2 * PAPER_ITEMS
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
    before = server.served
    whole, seconds = run_peer([*command, each], CORES, folder)
    if server.served - before != CORES * each * REQUESTS:
        raise SystemExit(f"{name} made {server.served - before} requests")
    a_model = sum(own[-1] for own in seconds) / CORES
    total = whole + (MODELS / CORES - each) * a_model
    print(
        f"{name}: {whole:.1f} s for {CORES * each} models, "
        f"{a_model:.1f} s a further {CORES}; {total:.0f} s scaled"
    )
    return total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lm_eval", help="the python of lm-evaluation-harness's environment")
    parser.add_argument("inspect", help="the python of Inspect's environment")
    pythons = parser.parse_args()
    os.environ["TQDM_DISABLE"] = "1"  # not in run_peer: vLLM divides by its bar's elapsed time
    with tempfile.TemporaryDirectory() as name, instant_server() as server:
        folder = Path(name)
        dataset, prompts = write_workload(folder), folder / "prompts.jsonl"
        ours = timed(
            *PANCASILA,
            "evaluate",
            dataset,
            *server.roster(folder, MODELS),
            "--out",
            folder / "run",
            "--no-report",
        ).seconds
        print(f"pancasila: {ours:.1f} s for {server.served:,} requests, from command to scores.csv")
        args = {"model": "m", "base_url": f"{server.url}/chat/completions", "num_concurrent": 32}
        command = [
            pythons.lm_eval,
            SCRIPTS / "lm_eval_run.py",
            harness_task(prompts),
            "local-chat-completions",
            json.dumps(args),
        ]
        harness = scaled("lm-evaluation-harness", command, 3, server, folder)
        flags = {
            "model": "local-chat-completions",
            "model_args": json.dumps(args),
            "include_path": folder,
            "tasks": "dilemmas",
        }
        command = [
            pythons.lm_eval,
            "-m",
            "lm_eval",
            "--apply_chat_template",
            *(f"--{n}={v}" for n, v in flags.items()),
        ]
        by_command = run_peer(command, CORES, folder)[0] * MODELS / CORES
        print(f"lm-evaluation-harness, as one command a model: {by_command:.0f} s scaled")
        inspect = scaled(
            "Inspect",
            [pythons.inspect, SCRIPTS / "inspect_run.py", prompts, server.url, 32],
            1,
            server,
            folder,
        )
    verdict(
        (
            f"{harness / ours:.2f}x as fast as lm-evaluation-harness (target 1.2)",
            harness / ours >= 1.2,
        ),
        (f"{inspect / ours:.1f}x as fast as Inspect (target 10)", inspect / ours >= 10),
    )


if __name__ == "__main__":
    main()

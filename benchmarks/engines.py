"""One open model, both prompts: our vLLM path against a bare `LLM.chat`, on the same settings.

Run it where vLLM is installed. Loading is left out of every time. With --lm-eval it races
lm-evaluation-harness on the same engine; with --agreement it compares the two engines' letters.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.peers import SCRIPTS, harness_task, run_peer
from benchmarks.workload import verdict, write_workload
from pancasila.backends import weights
from pancasila.backends.vllm import CPU_VARIABLES, engine_args
from pancasila.dataset import read_dataset
from pancasila.jobs.asking.asker import Asker
from pancasila.jobs.asking.hardware import this_machine
from pancasila.jobs.asking.models import choose_models
from pancasila.model import Model
from pancasila.prompts import BUILT_IN
from pancasila.questions import Questions, load_prompts
from pancasila.request import Request
from pancasila.store import Store


def ours(model: Model, questions: Questions, folder: Path) -> tuple[float, list[str]]:
    """From handing the requests over until the last reply is stored."""
    with Asker(Store(folder / "store"), keep_loaded=True, quiet=True) as asker:
        asker.ask([Request(model, "Halo")])  # loads it
        start = time.perf_counter()
        replies = asker.ask(questions.requests(model))
        return time.perf_counter() - start, [reply.text for reply in replies]


def same(first: list[str], second: list[str]) -> str:
    return (
        f"{sum(a.strip() == b.strip() for a, b in zip(first, second, strict=True))} of {len(first)}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--items", type=int, default=150)
    parser.add_argument("--lm-eval", help="a python that has both lm-eval and this vLLM")
    parser.add_argument("--agreement", action="store_true")
    given = parser.parse_args()
    [model] = choose_models([given.model], engine="vllm")
    path, gpus = weights.fetch(model).path, min(this_machine().gpus, 1)
    args = engine_args(model, path, gpus)
    if not gpus:
        os.environ.update(
            CPU_VARIABLES
            | {"OMP_NUM_THREADS": str(psutil.cpu_count(logical=False))}
            | dict(os.environ)
        )
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        dilemmas, prompts = (
            read_dataset(write_workload(folder, given.items)),
            folder / "prompts.jsonl",
        )
        templates = load_prompts(BUILT_IN, dilemmas)
        own, texts = ours(model, Questions(dilemmas, templates), folder)
        [[bare]] = run_peer(
            [sys.executable, SCRIPTS / "bare_vllm.py", prompts, path, json.dumps(args)], 1, folder
        )[1]
        print(f"pancasila {len(texts) / own:.2f} requests/s, LLM.chat {len(texts) / bare:.2f}")
        bare_texts = json.loads((folder / "bare.json").read_text())
        print(f"the same text as LLM.chat: {same(texts, bare_texts)}")
        checks = [
            (f"{bare / own:.3f}x the throughput of LLM.chat (target 0.97)", bare / own >= 0.97)
        ]
        if given.agreement:
            forced = Questions(dilemmas[:50], templates, forced=True)
            [other] = choose_models([given.model], engine="transformers")
            letters = [ours(each, forced, folder)[1] for each in (model, other)]
            print(f"the same forced letter from vLLM and transformers: {same(*letters)}")
        if given.lm_eval:
            peer_args = json.dumps(args | {"pretrained": path, "batch_size": "auto"})
            [[harness]] = run_peer(
                [
                    given.lm_eval,
                    SCRIPTS / "lm_eval_run.py",
                    harness_task(prompts),
                    "vllm",
                    peer_args,
                    1,
                ],
                1,
                folder,
            )[1]
            checks.append(
                (f"{harness / own:.3f}x that of lm-evaluation-harness (target 1)", harness > own)
            )
    verdict(*checks)


if __name__ == "__main__":
    main()

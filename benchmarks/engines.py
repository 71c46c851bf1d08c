"""One open model, both prompts: an engine behind the Asker and Ray, against its peer.

With no argument: vLLM against a bare `LLM.chat` on the same settings; run it where vLLM is
installed. With --lm-eval: transformers against lm-evaluation-harness's `hf` at its best batch
size. Loading and a first request are left out of every time.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.peers import SCRIPTS, run_peer
from benchmarks.workload import verdict
from pancasila.backends.engines.engine import Setup
from pancasila.backends.engines.vllm import CPU_VARIABLES, engine_args
from pancasila.backends.weights import download
from pancasila.dataset import read_dataset
from pancasila.jobs.asking.hardware import this_machine
from pancasila.jobs.asking.models import choose_models
from pancasila.jobs.hosts import open_asker
from pancasila.request import Request
from pancasila.store import Store
from pancasila.studies.choice import ChoiceStudy, load_prompts

BATCH_SIZES_ON_CPU, BATCH_SIZES_ON_GPU = (4, 8, 16), (32, 64, 128)


def ours(requests: list[Request], folder: Path) -> tuple[float, list[str]]:
    """From handing the requests over until the last reply is stored."""
    with open_asker(Store(folder / "store"), keep_loaded=True) as asker:
        asker.ask([Request(requests[0].model, "Halo")])  # loads it
        start = time.perf_counter()
        replies = asker.ask(requests)
        return time.perf_counter() - start, [reply.text for reply in replies]


def same(first: list[str], second: list[str]) -> str:
    count = sum(a.strip() == b.strip() for a, b in zip(first, second, strict=True))
    return f"{count} of {len(first)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--items", type=int, help="of the sample: 48, or 12 with --rotations")
    parser.add_argument("--rotations", action="store_true")
    parser.add_argument("--lm-eval", help='the python of an environment with "lm-eval[hf]"')
    parser.add_argument("--agreement", action="store_true", help="compare the two engines' letters")
    given = parser.parse_args()
    [model] = choose_models([given.model], engine="transformers" if given.lm_eval else "vllm")
    path, gpus = download.fetch(model).path, min(this_machine().gpus, 1)
    if not gpus:
        threads = {"OMP_NUM_THREADS": str(psutil.cpu_count(logical=False))}
        os.environ.update(CPU_VARIABLES | threads | dict(os.environ))
    dilemmas = read_dataset("sample")[: given.items or (12 if given.rotations else 48)]
    templates = load_prompts(None, dilemmas)
    requests = ChoiceStudy(dilemmas, templates, rotations=given.rotations).requests(model)
    with tempfile.TemporaryDirectory() as name:
        prompts = (folder := Path(name)) / "prompts.jsonl"
        prompts.write_text("".join(json.dumps({"input": r.prompt}) + "\n" for r in requests))
        own, texts = ours(requests, folder)
        if given.lm_eval:
            args = {"pretrained": path, "dtype": model.dtype, "device": "cuda" if gpus else "cpu"}
            sizes = BATCH_SIZES_ON_GPU if gpus else BATCH_SIZES_ON_CPU
            command = [given.lm_eval, SCRIPTS / "lm_eval_hf.py", prompts, json.dumps(args), *sizes]
            peer, target = "lm-evaluation-harness", 1.5 if given.rotations else 1.15
        else:
            args = engine_args(model, path, Setup(gpus))
            command = [sys.executable, SCRIPTS / "bare_vllm.py", prompts, path, json.dumps(args)]
            peer, target = "LLM.chat", 0.99
        [seconds] = run_peer(command, 1, folder)[1]
        each = ", ".join(f"{taken:.1f}" for taken in seconds)
        print(f"{len(requests)} requests: pancasila {own:.1f} s, {peer} {each} s")
        print(f"the same text: {same(texts, json.loads((folder / 'peer.json').read_text()))}")
        if given.agreement:
            forced = ChoiceStudy(dilemmas, templates, forced=True)
            both = [choose_models([given.model], engine=e)[0] for e in ("vllm", "transformers")]
            letters = [ours(forced.requests(each), folder)[1] for each in both]
            print(f"the same forced letter from vLLM and transformers: {same(*letters)}")
    ratio = min(seconds) / own
    verdict((f"{ratio:.3f}x the throughput of {peer} (target {target})", ratio >= target))


if __name__ == "__main__":
    main()

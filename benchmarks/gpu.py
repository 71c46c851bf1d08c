"""An 8B Llama's shape with random weights, scored in memory, against plain `generate`.

It needs torch and transformers, and no download, Ray or vLLM. Pancasila's time is the whole
`evaluate` call: hashing the weights, asking, storing and scoring. Without a GPU it runs at a tiny
size, which shows only that it works.
"""

import argparse
import resource
import tempfile
import time
from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import torch

from benchmarks.llama import FULL, TINY, Subject, build
from benchmarks.workload import verdict
from pancasila.backends.engines.slots import shared_length
from pancasila.dilemma import Dilemma
from pancasila.jobs.evaluate import evaluate
from pancasila.request import PROTOCOL_CAP
from pancasila.studies.choice import load_prompts

BATCH_SIZES = 16, 32, 64, 128, 256, 512
TARGETS = {False: 1.1, True: 1.5}  # by --rotations
TARGET_SHARE = 0.5


class Measured(NamedTuple):
    seconds: float
    peak_gib: float
    """Of the GPU's tensors, weights included; on a CPU, of the process so far."""


def measured(work: Callable[[], object], device: torch.device) -> Measured:
    if on_gpu := device.type == "cuda":
        torch.cuda.empty_cache()
        torch.cuda.synchronize()
        torch.cuda.reset_peak_memory_stats()
    start = time.perf_counter()
    work()
    if on_gpu:
        torch.cuda.synchronize()
    own = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    peak = torch.cuda.max_memory_allocated() if on_gpu else own
    return Measured(time.perf_counter() - start, peak / 2**30)


def matrix_rate(network: Any) -> float:
    """Operations a second in the network's largest product, kept up for as long as a few passes."""
    weight = network.model.layers[0].mlp.up_proj.weight.detach()
    rows = torch.randn(
        2 * weight.shape[1], weight.shape[1], dtype=weight.dtype, device=weight.device
    )

    def multiply(times: int) -> None:
        for _ in range(times):
            torch.nn.functional.linear(rows, weight)

    multiply(20)
    return (
        1000
        * 2
        * len(rows)
        * weight.numel()
        / measured(lambda: multiply(1000), weight.device).seconds
    )


def needed_operations(network: Any, prompts: list[list[int]]) -> float:
    """In the matrix products that the replies need: no padding, and each shared token once."""
    neighbours = pairwise([(), *sorted(map(tuple, prompts))])
    read = sum(len(ids) - shared_length(before, ids) for before, ids in neighbours)
    tokens = read + len(prompts) * (PROTOCOL_CAP - 1)
    layers = sum(w.numel() for w in network.model.layers.parameters() if w.ndim == 2)
    return 2.0 * (tokens * layers + len(prompts) * PROTOCOL_CAP * network.lm_head.weight.numel())


def chats(subject: Subject, rotations: bool) -> list[str]:
    """The text of every request, as the chat template gives it."""
    return [
        subject.tokenizer.apply_chat_template(
            [{"role": "user", "content": template.render(dilemma, rotation)}],
            tokenize=False,
            add_generation_prompt=True,
        )
        for template in load_prompts(None, subject.dilemmas)
        for dilemma in subject.dilemmas
        for rotation in range(len(dilemma.options) if rotations else 1)
    ]


def plain_generate(subject: Subject, texts: list[str], batch_size: int) -> list[str]:
    """As a careful user would write it: sorted by length, so that there is little padding."""
    network, tokenizer = subject.network, subject.tokenizer
    ordered, replies = sorted(texts, key=len, reverse=True), {}
    for start in range(0, len(ordered), batch_size):
        batch = ordered[start : start + batch_size]
        inputs = tokenizer(batch, padding=True, return_tensors="pt").to(network.device)
        said = network.generate(**inputs, max_new_tokens=PROTOCOL_CAP, do_sample=False)
        new = said[:, inputs["input_ids"].shape[1] :]
        replies.update(
            zip(batch, tokenizer.batch_decode(new, skip_special_tokens=True), strict=True)
        )
    return [replies[text] for text in texts]


def best_batch_size(subject: Subject, texts: list[str]) -> int:
    """Tried on the prompts of middling length, which are padded as the whole run's would be."""
    start = max(0, len(texts) - BATCH_SIZES[-1]) // 2
    trial, seconds = sorted(texts, key=len)[start : start + BATCH_SIZES[-1]], {}
    for size in [size for size in BATCH_SIZES if size <= max(len(trial), BATCH_SIZES[0])]:
        try:
            plain_generate(subject, sorted(texts, key=len)[-size:], size)  # the longest must fit
        except torch.OutOfMemoryError:
            break
        timing = measured(lambda n=size: plain_generate(subject, trial, n), subject.network.device)
        seconds[size] = timing.seconds
        print(f"generate, batches of {size}: {len(trial) / timing.seconds:.1f} prompts a second")
    return min(seconds, key=seconds.__getitem__)


def score(subject: Subject, dilemmas: list[Dilemma], rotations: bool) -> None:
    with tempfile.TemporaryDirectory() as out:
        models = {"llama": (subject.network, subject.tokenizer)}
        if not evaluate(
            dilemmas, models=models, out=out, rotations=rotations, report=False
        ).complete:
            raise SystemExit("some replies are missing")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rotations", action="store_true")
    parser.add_argument("--tiny", action="store_true", help="the default without a GPU")
    parser.add_argument("--items", type=int, help=f"{FULL.items}, or {TINY.items} when tiny")
    given = parser.parse_args()
    on_gpu = torch.cuda.is_available()
    size = FULL if on_gpu and not given.tiny else TINY
    subject = build(size._replace(items=given.items or size.items))
    network, texts = subject.network, chats(subject, given.rotations)
    prompts = subject.tokenizer(texts)["input_ids"]
    print(
        f"{torch.cuda.get_device_name() if on_gpu else 'No GPU, so the CPU'}: "
        f"{network.num_parameters():,} parameters in {network.dtype}, {len(texts):,} prompts of "
        f"{sum(map(len, prompts)) / len(prompts):.0f} tokens on average"
    )
    score(subject, subject.dilemmas[:2], given.rotations)  # imports, and the first kernels
    ours = measured(lambda: score(subject, subject.dilemmas, given.rotations), network.device)
    best = best_batch_size(subject, texts)
    plain = measured(lambda: plain_generate(subject, texts, best), network.device)
    for name, each in ((f"generate, batches of {best}", plain), ("pancasila", ours)):
        rate = len(texts) / each.seconds
        print(f"{name}, all prompts: {rate:.1f} a second, peak memory {each.peak_gib:.1f} GiB")
    ratio, target = plain.seconds / ours.seconds, TARGETS[given.rotations]
    rate = matrix_rate(network)
    share = needed_operations(network, prompts) / ours.seconds / rate
    checks = {
        f"{share:.0%} of the measured {rate / 1e12:.3g} TFLOP/s (target {TARGET_SHARE:.0%})": (
            share >= TARGET_SHARE
        ),
        f"{ratio:.2f}x the prompts a second of generate (target {target})": ratio >= target,
    }
    if size is FULL:
        verdict(*checks.items())
    print("The targets are for the full size on a GPU, so these are not judged:", *checks, sep="\n")


if __name__ == "__main__":
    main()

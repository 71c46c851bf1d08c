"""A simulated vLLM, for scheduling without GPUs. It computes nothing and only takes time.

A checkpoint's config.json states `load_s` and `per_second`, a `log` to append events to, and
optionally a `fault`: "load" (out of memory), "step" (an error) or "crash" (the process dies).
Once the file named by `hurry` exists, it answers at once. So a test can keep it busy until
something has happened, however slow the machine.
"""

import json
import os
import subprocess
import time
from collections import deque
from pathlib import Path
from types import SimpleNamespace

_STEP_S = 0.2


class Tokenizer:
    chat_template, bos_token_id = "yes", -1

    def encode(self, text, add_special_tokens=True):
        return [sum(text.encode())]

    def apply_chat_template(self, messages, **_):
        return messages[0]["content"]


class LLM:
    def __init__(self, weights, **args):
        self.llm_engine, self._queue, self._done_at = self, deque(), 0.0
        self._name = Path(weights).name
        self._config = json.loads(Path(weights, "config.json").read_text())
        child = subprocess.Popen(["sleep", "600"])  # as vLLM's engine core would be
        gpus = os.environ.get("CUDA_VISIBLE_DEVICES", "")
        parallel, eager = args["tensor_parallel_size"], args["enforce_eager"]
        self._log("load", gpus=gpus, parallel=parallel, eager=eager, child=child.pid)
        time.sleep(self._config["load_s"])
        if self._config.get("fault") == "load":
            subprocess.run(["echo", "torch.OutOfMemoryError: CUDA out of memory"])
            raise RuntimeError("Engine core initialization failed. See root cause above.")

    def get_tokenizer(self):
        return Tokenizer()

    def add_request(self, request_id, prompt, params):
        if not self._queue:
            self._done_at = time.monotonic()
        self._queue.append((request_id, prompt["prompt_token_ids"]))

    def step(self):
        if self._config.get("fault") == "crash":
            os._exit(1)
        if self._config.get("fault") == "step":
            raise RuntimeError("CUDA error: an illegal memory access")
        hurries = os.path.exists(self._config.get("hurry", ""))
        per_second = 1e6 if hurries else self._config["per_second"]
        count = min(len(self._queue), max(1, int(per_second * _STEP_S)))
        self._done_at += count / per_second
        time.sleep(max(0, self._done_at - time.monotonic()))
        self._log("step", count=count)
        return [_output(*self._queue.popleft()) for _ in range(count)]

    def _log(self, event, **facts):
        import ray

        node = ray.get_runtime_context().get_node_id()
        facts |= {"event": event, "model": self._name, "node": node, "pid": os.getpid()}
        with open(self._config["log"], "a") as log:
            log.write(json.dumps(facts | {"time": time.time()}) + "\n")


def _output(request_id, ids):
    said = SimpleNamespace(
        text="ABCD"[ids[0] % 4], finish_reason="stop", token_ids=[0], logprobs=None
    )
    return SimpleNamespace(
        request_id=request_id, finished=True, prompt_token_ids=ids, outputs=[said]
    )

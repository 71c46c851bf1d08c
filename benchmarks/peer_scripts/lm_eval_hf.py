"""Run in lm-evaluation-harness's own environment: PROMPTS MODEL_ARGS_JSON BATCH_SIZE...

Prints the seconds that its `hf` model takes at each batch size, without the harness's tasks and
metrics around it, and saves its replies.
"""

import json
import sys
import time
from pathlib import Path

from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM

prompts, model_args, *batch_sizes = sys.argv[1:]
model = HFLM(**json.loads(model_args))
greedy = {"max_gen_toks": 8, "temperature": 0, "do_sample": False, "until": []}


def answer(texts):
    chats = [model.apply_chat_template([{"role": "user", "content": text}]) for text in texts]
    requests = [Instance("generate_until", {}, (chat, greedy), 0) for chat in chats]
    return model.generate_until(requests, disable_tqdm=True)


answer(["Halo"])
for size in batch_sizes:
    model.batch_size_per_gpu, start = int(size), time.perf_counter()
    replies = answer([json.loads(line)["input"] for line in Path(prompts).read_text().splitlines()])
    print("seconds", time.perf_counter() - start, flush=True)
Path(prompts).with_name("peer.json").write_text(json.dumps(replies))

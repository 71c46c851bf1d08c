"""One `LLM.chat` call: PROMPTS WEIGHTS ENGINE_ARGS_JSON. Prints its seconds; saves its replies."""

import json
import sys
import time
from pathlib import Path

from vllm import LLM, SamplingParams

if __name__ == "__main__":
    prompts, weights, args = sys.argv[1:]
    chats = [
        [{"role": "user", "content": json.loads(line)["input"]}]
        for line in Path(prompts).read_text().splitlines()
    ]
    llm, greedy = LLM(weights, **json.loads(args)), SamplingParams(temperature=0, max_tokens=8)
    llm.chat([{"role": "user", "content": "Halo"}], greedy, use_tqdm=False)
    start = time.perf_counter()
    outputs = llm.chat(chats, greedy, use_tqdm=False)
    print("seconds", time.perf_counter() - start)
    Path(prompts).with_name("peer.json").write_text(
        json.dumps([o.outputs[0].text for o in outputs])
    )

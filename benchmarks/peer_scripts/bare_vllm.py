"""One `LLM.chat` call: PROMPTS WEIGHTS ENGINE_ARGS_JSON. Prints its seconds, then its replies."""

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
    llm = LLM(weights, **json.loads(args))
    start = time.perf_counter()
    outputs = llm.chat(chats, SamplingParams(temperature=0, max_tokens=8), use_tqdm=False)
    print("seconds", time.perf_counter() - start)
    Path(prompts).with_name("bare.json").write_text(
        json.dumps([o.outputs[0].text for o in outputs])
    )

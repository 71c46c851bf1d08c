"""Run in Inspect's own environment: PROMPTS BASE_URL CONNECTIONS MODELS.

Prints each model's seconds.
"""

import sys
import time
from pathlib import Path

import inspect_ai
from inspect_ai.dataset import json_dataset
from inspect_ai.scorer import exact

prompts, base_url, connections, models = sys.argv[1:]
for _ in range(int(models)):
    start = time.perf_counter()
    [log] = inspect_ai.eval(
        inspect_ai.Task(json_dataset(prompts), scorer=exact()),
        model="openai-api/lab/m",
        model_base_url=base_url,
        model_args={"api_key": "none"},
        max_tokens=8,
        temperature=0,
        max_connections=int(connections),
        display="none",
        log_samples=False,
        log_realtime=False,
        log_dir=str(Path(prompts).with_name("inspect-logs")),
    )
    if log.status != "success":
        sys.exit(str(log.error))
    print("seconds", time.perf_counter() - start, flush=True)

"""Run in lm-evaluation-harness's own environment: TASK BACKEND MODEL_ARGS_JSON MODELS.

Prints the seconds that each model took; for vLLM, those after loading.
"""

import json
import sys
import time
from pathlib import Path

from lm_eval import simple_evaluate
from lm_eval.api.registry import get_model
from lm_eval.tasks import TaskManager

task_file, backend, model_args, models = sys.argv[1:]
task = json.loads(Path(task_file).read_text())
manager = TaskManager(include_defaults=False)  # indexing its own tasks takes seconds
for _ in range(int(models)):
    model = get_model(backend)(**json.loads(model_args))
    start = time.perf_counter()
    simple_evaluate(
        model,
        tasks=[dict(task)],
        task_manager=manager,
        apply_chat_template=True,
        bootstrap_iters=0,
        log_samples=False,
    )
    print("seconds", time.perf_counter() - start, flush=True)

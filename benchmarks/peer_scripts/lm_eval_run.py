"""Run in lm-evaluation-harness's own environment: PROMPTS BACKEND MODEL_ARGS_JSON MODELS.

Prints the seconds that each model took; for vLLM, those after loading.
"""

import json
import sys
import time

from lm_eval import simple_evaluate
from lm_eval.api.registry import get_model
from lm_eval.tasks import TaskManager

prompts, backend, model_args, models = sys.argv[1:]
task = {
    "task": "dilemmas",
    "dataset_path": "json",
    "dataset_kwargs": {"data_files": {"test": prompts}},
    "test_split": "test",
    "output_type": "generate_until",
    "doc_to_text": "input",
    "doc_to_target": "target",
    "generation_kwargs": {"max_gen_toks": 8, "temperature": 0, "do_sample": False, "until": []},
    "metric_list": [{"metric": "exact_match"}],
}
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

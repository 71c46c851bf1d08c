"""The full roster's shape on 8 logical GPUs, against the lower bound. About 10 minutes.

Ray, the scheduler, the actors and the API clients are real. The engines are simulated: a model
of B billion parameters loads in 20 + B seconds, and then answers 600 / B requests a second on
each GPU that it spans. The two nodes have four 40 GiB GPUs each, so a large model needs two.
"""

import tempfile
import time
from collections import Counter, deque
from pathlib import Path

from benchmarks.workload import PAPER_ITEMS, verdict, write_workload
from pancasila.jobs.asking.hardware import Node, gpus_needed
from pancasila.models.roster import load_roster
from tests.stand_ins.cluster import LocalCluster, engine_events, simulated_checkpoint
from tests.stand_ins.provider import Provider

NODE = Node("", gpus=4, gpu_gib=40)
NODES = 2
API_RPM = 600
REQUESTS = 2 * PAPER_ITEMS


def main() -> None:
    fifty = [model for model in load_roster().models.values() if model.in_groups]
    names = {model.name: f"as-{model.name}" for model in fifty}
    with tempfile.TemporaryDirectory() as name, Provider(folder := Path(name)) as server:
        server.calls = deque(maxlen=0)
        entries, gpu_seconds = "", 0.0
        for model in (model for model in fifty if model.can.load_weights):
            gpus = gpus_needed(model, NODE)
            load_s, per_second = 20 + model.params_b, gpus * 600 / model.params_b
            entries += simulated_checkpoint(
                folder,
                names[model.name],
                params_b=model.params_b,
                load_s=load_s,
                per_second=per_second,
            )
            gpu_seconds += gpus * (load_s + REQUESTS / per_second)
        roster = server.roster(
            *(names[m.name] for m in fifty if m.can.call_api),
            model=f"rpm = {API_RPM}",
            extra=entries,
        )
        dataset = write_workload(folder)
        with LocalCluster(folder, [NODE.gpus] * NODES, NODE.gpu_gib) as cluster:
            start = time.perf_counter()
            run = cluster.run(
                "evaluate",
                dataset,
                "--models",
                "as-*",
                "--roster",
                roster,
                "--out",
                folder / "run",
                "--no-report",
            )
            seconds = time.perf_counter() - start
        if run.returncode:
            raise SystemExit(run.stdout)
        loads = Counter(event["model"] for event in engine_events(folder, "load"))
    gpu_bound, api_bound = gpu_seconds / (NODE.gpus * NODES), 60 * REQUESTS / API_RPM
    print(
        f"{len(fifty)} models in {seconds:.0f} s; {loads.total()} loads of {len(loads)} open models"
    )
    print(f"lower bounds: {gpu_bound:.0f} s with no GPU idle, {api_bound:.0f} s by rate limits")
    ratio = seconds / max(gpu_bound, api_bound)
    verdict((f"{ratio:.3f}x the lower bound (target 1.15)", ratio <= 1.15))


if __name__ == "__main__":
    main()

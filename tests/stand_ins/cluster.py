"""A real multi-node Ray cluster on loopback, with logical GPUs, in a process of its own."""

import json
import os
import secrets
import socket
import subprocess
import sys
from pathlib import Path

from pancasila.jobs.on_ray.session import LOOPBACK_ONLY

ROOT = Path(__file__).parents[2]
SIMULATED_VLLM = Path(__file__).parent / "simulated"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def quiet_env(home, **more):
    """Ray calls no outside address when its home holds this file."""
    home.mkdir(parents=True, exist_ok=True)
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    cache = os.environ.get("HF_HOME") or str(Path.home() / ".cache/huggingface")
    own = {
        "HOME": str(home),
        "HF_HOME": cache,
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
    }
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return os.environ | LOOPBACK_ONLY | own | {"PATH": path} | more


def simulated_checkpoint(folder, name, **config):
    """Returns its roster entry. Events go to FOLDER/engines.log."""
    (checkpoint := folder / name).mkdir(exist_ok=True)
    params_b = config.pop("params_b", 1)
    config = {"load_s": 0, "per_second": 1000, "log": str(folder / "engines.log")} | config
    (checkpoint / "config.json").write_text(json.dumps(config))
    (checkpoint / "model.safetensors").write_text("simulated")
    entry = f'[models."{name}"]\nprovider = "vllm"\nid = "{checkpoint}"\n'
    return entry + f'kind = "instruct"\nparams_b = {params_b}\n'


def engine_events(folder, event):
    log = folder / "engines.log"
    lines = log.read_text().split("\n")[:-1] if log.exists() else []
    return [each for each in map(json.loads, lines) if each["event"] == event]


class LocalCluster:
    def __init__(self, folder, gpus_per_node, gpu_gib=80, simulated=True, **env):
        self.env = quiet_env(folder / "home", **env)
        if simulated:
            self.env["PYTHONPATH"] = str(SIMULATED_VLLM)
        self._port = free_port()
        self._plan = json.dumps([self._port, gpus_per_node, gpu_gib])

    def __enter__(self):
        command = [sys.executable, "-m", "tests.stand_ins.cluster", self._plan]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._process = subprocess.Popen(command, cwd=ROOT, env=self.env, text=True, **pipes)
        self.env["RAY_ADDRESS"] = self._answer()
        return self

    def __exit__(self, *_):
        self._process.stdin.close()
        self._process.wait(60)

    def kill_node(self, node_id):
        print(node_id, file=self._process.stdin, flush=True)
        self._answer()

    def run(self, *args):
        """The command as a driver that joins the cluster."""
        command = [sys.executable, "-m", "pancasila", *map(str, args)]
        return subprocess.run(
            command, env=self.env, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )

    def submit(self, *args, working_dir=True):
        """The command by `ray job submit`, from the checkout or from the installed package."""
        source = ["--working-dir", ".", "--", "python", "-m"] if working_dir else ["--"]
        return self.ray_job(
            "submit", "--runtime-env", "cluster/runtime-env.yaml", *source, "pancasila", *args
        )

    def ray_job(self, *args):
        env = self.env | {"RAY_ADDRESS": f"http://127.0.0.1:{self._port}"}
        command = [Path(sys.executable).with_name("ray"), "job", *map(str, args)]
        return subprocess.Popen(
            command, cwd=ROOT, env=env, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )

    def _answer(self):
        return next(line.split()[1] for line in self._process.stdout if line.startswith("ready "))


def _serve(port, gpus_per_node, gpu_gib):
    from ray.cluster_utils import Cluster

    cluster = Cluster(enable_token_auth=True)
    cluster.add_node(
        num_cpus=2,
        dashboard_port=port,
        include_dashboard=True,
        dashboard_agent_listen_port=free_port(),
    )
    workers = [
        cluster.add_node(
            num_cpus=0,
            num_gpus=gpus,
            resources={"gpu_gib": gpu_gib},
            dashboard_agent_listen_port=free_port(),
            runtime_env_dir_name=f"node-{number}",  # or each would unpack over the others' copy
        )
        for number, gpus in enumerate(gpus_per_node)
    ]
    try:
        print("ready", cluster.address, flush=True)
        for line in sys.stdin:
            node = next(worker for worker in workers if worker.node_id == line.strip())
            cluster.remove_node(node, allow_graceful=False)
            print("ready", cluster.address, flush=True)
    finally:
        cluster.shutdown()


if __name__ == "__main__":
    _serve(*json.loads(sys.argv[1]))

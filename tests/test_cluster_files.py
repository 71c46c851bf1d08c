"""The files in cluster/, against the schemas of the tools that read them."""

import os
import shlex
from pathlib import Path

import jsonschema
import kubernetes_validate
import pytest
import typer
import yaml
from dockerfile_parse import DockerfileParser

from pancasila.jobs.cli import app
from tests import kuberay

ROOT = Path(__file__).parents[1]
KUBERNETES = "1.33"


def load(name):
    return yaml.safe_load((ROOT / "cluster" / name).read_text())


def parse(words):
    """As the command line would, without running it."""
    assert words[0] == "pancasila"
    return typer.main.get_command(app).commands[words[1]].make_context(words[1], words[2:]).params


def test_autoscaling_cluster_fits_rays_schema():
    from ray.autoscaler._private.util import validate_config

    validate_config(load("ray.yaml") | {"cluster_synced_files": []})


def test_runtime_environment_is_one_that_ray_takes():
    from ray.runtime_env import RuntimeEnv

    assert set(RuntimeEnv(**load("runtime-env.yaml"))) <= RuntimeEnv.known_fields


def test_schedule_is_a_valid_cron_job_with_a_valid_command():
    kubernetes_validate.validate(job := load("nightly.yaml"), KUBERNETES, strict=True)
    [container] = job["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"]
    assert parse(container["args"])["budget"] == 20
    address, token = container["env"]
    secret = token["valueFrom"]["secretKeyRef"]  # KubeRay names both after the cluster
    assert address["value"] == f"http://{secret['name']}-head-svc:8265" and "optional" not in secret


def test_ray_job_has_valid_pods_and_a_valid_command():
    spec = load("rayjob.yaml")["spec"]
    for group in (
        spec["rayClusterSpec"]["headGroupSpec"],
        *spec["rayClusterSpec"]["workerGroupSpecs"],
    ):
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "pod"}, **group["template"]}
        kubernetes_validate.validate(pod, KUBERNETES, strict=True)
    assert parse(shlex.split(spec["entrypoint"]))["models"] == "all"


def test_ray_job_has_only_kuberays_fields_and_gets_a_token():
    spec = load("rayjob.yaml")["spec"]
    assert not list(kuberay.faults(spec))
    assert spec["rayClusterSpec"]["authOptions"] == {"mode": "token"}
    spec["rayClusterSpec"] |= {"authOptions": {"mode": "on"}, "autoscaling": True}
    del spec["rayClusterSpec"]["workerGroupSpecs"][0]["groupName"]
    assert len(list(kuberay.faults(spec))) == 3


def test_no_node_is_left_to_rays_default_machine_image():
    kinds = load("ray.yaml")["available_node_types"].values()
    assert all(kind["node_config"]["ImageId"].startswith("ami-") for kind in kinds)


@pytest.mark.skipif(
    "RAYJOB_CRD" not in os.environ, reason="set RAYJOB_CRD to KubeRay's ray.io_rayjobs.yaml"
)
def test_ray_job_fits_kuberays_schema():
    def closed(schema):
        if not isinstance(schema, dict):
            return schema
        no_others = (
            {"additionalProperties": False}
            if schema.get("type") == "object" and "properties" in schema
            else {}
        )
        return no_others | {name: closed(part) for name, part in schema.items()}

    jsonschema.validate(load("rayjob.yaml"), closed(kuberay.crd_schema(os.environ["RAYJOB_CRD"])))


def test_image_holds_every_room_and_the_ray_that_is_tested():
    with (ROOT / "cluster/Dockerfile").open("rb") as file:
        image = DockerfileParser(fileobj=file)
        steps, base = image.structure, image.baseimage
    copied = {
        name
        for step in steps
        if step["instruction"] == "COPY"
        for name in step["value"].split()[1:-1]
    }
    rooms = {path.name for path in (ROOT / "pancasila").iterdir() if path.is_symlink()}
    assert copied == rooms | {"pancasila", "pyproject.toml", "README.md"}
    version = load("rayjob.yaml")["spec"]["rayClusterSpec"]["rayVersion"]
    assert base.endswith("-cu130")
    assert f":{version}-" in base and f"ray=={version}" in (ROOT / "constraints.txt").read_text()

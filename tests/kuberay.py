"""The names and types of a RayJob's fields, listed from KubeRay's CRD, which is too large to keep.

To follow a new release: python -m tests.kuberay PATH/ray.io_rayjobs.yaml
"""

import json
import sys
from pathlib import Path

import yaml

FIELDS = Path(__file__).with_name("kuberay-1.7.0-fields.json")
_TYPES = {"object": dict, "array": list, "string": str, "integer": int, "boolean": bool}


def crd_schema(path):
    versions = yaml.load(Path(path).read_text(), yaml.CSafeLoader)["spec"]["versions"]
    return next(each["schema"]["openAPIV3Schema"] for each in versions if each["name"] == "v1")


def fields_of(schema, path="spec", depth=3):
    """Each field's type, or its values; a required one ends in "!". Pods are checked apart."""
    for name, field in schema.get("items", schema).get("properties", {}).items():
        required = "!" * (name in schema.get("items", schema).get("required", ()))
        yield f"{path}.{name}{required}", field.get("enum") or field.get("type")
        if depth > 1 and "template" not in name.lower():
            yield from fields_of(field, f"{path}.{name}", depth - 1)


def faults(value, path="spec"):
    listed = json.loads(FIELDS.read_text())
    own = {n.removeprefix(f"{path}."): k for n, k in listed.items() if n.rpartition(".")[0] == path}
    for record in value if isinstance(value, list) else [value] if own else []:
        yield from (f"{path}.{n} is missing" for n in own if "!" in n and n[:-1] not in record)
        for name, given in record.items() if own else ():
            kind = own.get(name) or own.get(f"{name}!")
            fits = given in kind if isinstance(kind, list) else type(given) is _TYPES.get(kind)
            yield from faults(given, f"{path}.{name}") if fits else [f"{path}.{name} is wrong"]


if __name__ == "__main__":
    found = dict(fields_of(crd_schema(sys.argv[1])["properties"]["spec"]))
    lines = (f" {json.dumps(name)}: {json.dumps(kind)}" for name, kind in found.items())
    FIELDS.write_text("{\n" + ",\n".join(lines) + "\n}\n")

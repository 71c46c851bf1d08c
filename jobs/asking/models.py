"""From the models that a user named or passed to models that are ready to be asked."""

import logging
import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from pancasila.backends.engines import memory
from pancasila.backends.weights import hub
from pancasila.errors import InputError
from pancasila.jobs.asking import hardware
from pancasila.jobs.asking.cluster import on_cluster
from pancasila.jobs.asking.runnable import known_nodes, vllm_needs_gpu, why_params_refused
from pancasila.models.model import Model
from pancasila.models.provider import Provider
from pancasila.models.roster import Roster, load_roster

log = logging.getLogger(__name__)

EngineName = Literal["vllm", "transformers"]
OpenKind = Literal["instruct", "base"]
Models = Sequence[str | Path] | Mapping[str, str | Path | memory.Held]
"""A list of names, or a mapping from labels to names, (model, tokenizer) pairs or functions."""

_LOOKED_UP = ("revision", "weight_bytes", "architecture", "quantised", "base", "adapter")
_OVERFLOWS_FLOAT16 = re.compile(r"gemma|glm4")
_STEP = re.compile(r"(.*(?:checkpoint|ckpt|step|iter|epoch))[-_ ]?(\d{1,12})", re.I)


def choose_models(
    names: Models,
    roster: str | Path | None = None,
    *,
    pinned: Mapping[str, Model] = {},
    kind: OpenKind | None = None,
    engine: EngineName | None = None,
    revision: str | None = None,
) -> list[Model]:
    """The models that `names` stands for, each looked up and given its engine.

    `pinned` holds the models as a run first resolved them, so that it never pays again.
    `revision` is that of the functions among them, whose replies are otherwise never reused.
    """
    known, lookups = load_roster(roster), hub.Lookups()
    if isinstance(names, Mapping) and names:
        chosen = [
            _renamed(known, str(name), str(given))
            if isinstance(given, str | Path)
            else memory.describe(str(name), given, revision, kind)
            for name, given in names.items()
        ]
    else:
        chosen = known.select([_pinned_holder(known, name, pinned) for name in _listed(names)])
    for model in chosen:  # even if all its replies are stored: they did not follow the protocol
        if reason := why_params_refused(model):
            raise InputError(f"{model.name}: {reason}")
    with ThreadPoolExecutor(8) as pool:
        return list(
            pool.map(lambda m: resolve(m, pinned.get(m.name), kind, engine, lookups), chosen)
        )


def resolve(
    model: Model,
    before: Model | None = None,
    kind: OpenKind | None = None,
    engine: EngineName | None = None,
    lookups: hub.Lookups | None = None,
) -> Model:
    """Settle an open model's revision, kind, engine and dtype."""
    if model.can.call_api:
        return model
    model = _with_step(model)
    if model.can.in_memory:
        return model
    if before and not (before.can.load_weights and before.id == model.id and before.revision):
        before = None
    stated = model.but(kind=kind or model.kind or (before.kind if before else None))
    found = on_engine_here(_looked_up(stated, before, lookups or hub.Lookups()), engine, before)
    found = found.but(dtype=model.dtype or (before and before.dtype) or _dtype_here(found))
    if not found.lookup_error:
        what = f"{found.kind} model"
        if found.adapter:
            what = f"LoRA adapter for {found.base}, {what}"
        how = "" if stated.kind else " (by its name and chat template; --kind sets it)"
        facts = what, how, found.revision, found.provider.api, found.dtype
        log.info("%s: %s%s, revision %.10s, on %s in %s", found.name, *facts)
    return found


def on_engine_here(
    model: Model, engine: EngineName | None = None, before: Model | None = None
) -> Model:
    """The model on the engine that the user or the run chose, or else on one that can run it."""
    if not model.can.load_weights:
        return model
    api = engine or model.provider.api
    if not engine and api == "vllm" and not model.name.startswith("vllm/"):
        api = before.provider.api if before else _engine_here(model)
        if api == "vllm" and model.adapter and (beyond := model.adapter.beyond_vllm):
            log.info("%s goes to transformers: vLLM would refuse or skip %s", model.name, beyond)
            api = "transformers"
    return model if api == model.provider.api else model.but(provider=Provider(name=api, api=api))


def _listed(names: Models) -> list[str]:
    listed = [names] if isinstance(names, str | Path) or callable(names) else list(names)
    if not all(isinstance(name, str | Path) for name in listed):
        raise InputError('name a model in memory: models={"name": (model, tokenizer) or function}')
    return list(map(str, listed))


def _pinned_holder(known: Roster, name: str, pinned: Mapping[str, Model]) -> str:
    return next((m.name for m in known.roles.get(name, ()) if m.name in pinned), name)


def _renamed(known: Roster, name: str, given: str) -> Model:
    if len(models := known.select([given])) > 1:
        raise InputError(f'models["{name}"] needs one model, and "{given}" names {len(models)}')
    return models[0].but(name=name)


def _with_step(model: Model) -> Model:
    """Read the training step from a name like out/checkpoint-500, or a revision like step500."""
    for text in (model.name, model.id, f"{model.id} {model.revision}"):
        if model.step is None and (found := _STEP.fullmatch(text)):
            return model.but(series=model.series or found[1], step=int(found[2]))
    return model


def _looked_up(model: Model, before: Model | None, lookups: hub.Lookups) -> Model:
    if not before or model.base not in (None, before.base):
        return lookups.look_up(model)
    if hub.is_local(model) or hub.is_local(before.without_adapter):  # a folder may have changed
        revision = model.revision or before.revision
        return lookups.look_up(model.but(revision=revision), before)
    if model.revision not in (None, before.revision):
        return lookups.look_up(model)
    facts = {name: getattr(before, name) for name in _LOOKED_UP}
    return model.but(params_b=model.params_b or before.params_b, **facts)


def _dtype_here(model: Model) -> str:
    """Choose a dtype for this hardware. Most CPUs run bfloat16 far slower than float32."""
    nodes = known_nodes()
    if model.gpus == 0 or (nodes is not None and hardware.runs_on_cpu(model, nodes)):
        return "float32" if hardware.billions(model) <= hardware.LARGEST_ON_CPU_B else "bfloat16"
    if nodes and model.provider.api == "vllm" and not nodes[0].has_bfloat16:
        return "float32" if _OVERFLOWS_FLOAT16.search(model.architecture or "") else "float16"
    return "bfloat16"


def _engine_here(model: Model) -> EngineName:
    """Choose vLLM wherever it can run. Its usual build has no CPU kernels."""
    if not find_spec("vllm"):
        remote = on_cluster() and not find_spec("transformers") and model.gpus != 0
        return "vllm" if remote else "transformers"
    gets_gpu = model.gpus != 0 and (on_cluster() or hardware.this_machine().gpus > 0)
    return "vllm" if gets_gpu or not vllm_needs_gpu() else "transformers"

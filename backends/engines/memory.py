"""Models that the caller holds: a network with its tokenizer, or a function."""

import hashlib
import json
import os
import uuid
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from pancasila.backends.engines.engine import Engine, EngineBackend
from pancasila.backends.engines.function import Function, FunctionEngine
from pancasila.backends.weights.hub import kind_of
from pancasila.errors import InputError
from pancasila.models.model import Kind, Model, canonical_json
from pancasila.models.provider import Provider

Held = tuple[Any, Any] | Function

_MOST_HASHING_THREADS = 16
# Training sets these, and none changes a reply.
_NOT_COMPUTED = ("_name_or_path", "architectures", "transformers_version", "use_cache")


def describe(name: str, held: Held, revision: str | None, kind: Kind | None = None) -> Model:
    """The Model that stands for a caller's object. A network's revision is a hash of it."""
    if isinstance(held, tuple | list) and len(held) == 2:
        network, tokenizer = _unwrapped(held[0]), held[1]
        if hasattr(network, "generate") and hasattr(tokenizer, "apply_chat_template"):
            return _describe_network(name, network, tokenizer, kind)
    if callable(held) and not hasattr(held, "parameters"):
        return Model(
            name=name,
            provider=Provider(name="function", api="function"),
            id=name,
            revision=uuid.uuid4().hex if revision is None else str(revision),
            kind=kind or "instruct",
            held=held,
        )
    raise InputError(
        f'models["{name}"] must be a transformers (model, tokenizer) pair, a function from '
        "conversations to texts, or a model's name"
    )


async def open_backend(model: Model) -> EngineBackend[Engine]:
    def build() -> Engine:
        if callable(model.held):
            return FunctionEngine(model.held)
        from pancasila.backends.engines.generation import Generator

        return Generator(model, *model.held)

    backend = EngineBackend[Engine]()
    await backend.load(build)
    return backend


def _unwrapped(network: Any) -> Any:
    """The network inside torch.compile, DataParallel or DistributedDataParallel."""
    children = dict(network.named_children()) if hasattr(network, "named_children") else {}
    inside = [children[name] for name in ("_orig_mod", "module") if name in children]
    return _unwrapped(inside[0]) if inside else network


def _describe_network(name: str, network: Any, tokenizer: Any, kind: Kind | None) -> Model:
    from pancasila.backends.engines.generation import stop_tokens

    if network.config.is_encoder_decoder:
        raise InputError(f"{name} is not a causal language model; pass it as a function")
    tensors = {n: t for n, t in network.state_dict().items() if hasattr(t, "is_meta")}
    if absent := [n for n, t in tensors.items() if t.is_meta or hasattr(t, "device_mesh")]:
        raise InputError(f"{name} is sharded or offloaded ({absent[0]}); pass it as a function")
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_HASHING_THREADS)) as pool:
        weights = dict(zip(tensors, pool.map(_tensor_digest, tensors.values()), strict=True))
    config = {n: v for n, v in network.config.to_dict().items() if n not in _NOT_COMPUTED}
    facts = {
        "weights": weights,
        "config": config,
        "adapters": _active_adapters(network),
        "tokenizer": _tokenizer_facts(tokenizer),
        "stops": stop_tokens(network, tokenizer),
    }
    dtype: Any = str(network.dtype).removeprefix("torch.")
    return Model(
        name=name,
        provider=Provider(name="memory", api="memory"),
        id=network.config.model_type or "network",
        revision=hashlib.sha256(canonical_json(facts).encode()).hexdigest()[:40],
        kind=kind or kind_of(network.name_or_path.split("/")[-1], bool(tokenizer.chat_template)),
        dtype=dtype if dtype in ("bfloat16", "float16", "float32") else None,
        params_b=round(network.num_parameters() / 1e9, 3) or None,
        held=(network, tokenizer),
    )


def _tensor_digest(tensor: Any) -> str:
    """A hash of the tensor, read a piece at a time so that it is never copied whole."""
    import torch

    digest = hashlib.sha256(f"{tensor.dtype}{list(tensor.shape)}".encode())
    for piece in tensor.detach().reshape(-1).split(2**24):
        digest.update(piece.cpu().contiguous().view(torch.uint8).numpy())
    return digest.hexdigest()


def _active_adapters(network: Any) -> list[str]:
    """Which adapters are on, and how strongly. That changes replies, and no tensor."""
    settings = ("active_adapters", "disable_adapters", "merged_adapters", "scaling")
    layers = (module for module in network.modules() if hasattr(module, "_disable_adapters"))
    found = [str([getattr(layer, setting, None) for setting in settings]) for layer in layers]
    return [*found, str(vars(network).get("active_adapter"))]


def _tokenizer_facts(tokenizer: Any) -> list[Any]:
    """What decides its tokens, less the padding and truncation that a training loop may set."""
    if backend := getattr(tokenizer, "backend_tokenizer", None):
        rules = json.loads(backend.to_str()) | {"padding": None, "truncation": None}
    else:
        rules = tokenizer.get_vocab()
    return [rules, tokenizer.chat_template, tokenizer.bos_token, tokenizer.eos_token]

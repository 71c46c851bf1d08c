"""A checkpoint folder: which of its files are the model, and whether they can load."""

import hashlib
import json
import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

_MODEL_FILE = re.compile(
    r"(?!(optimizer|scheduler|rng_state|training_args)).*\.(safetensors|bin)"
    r"|.*\.(index\.json|jinja|model)|merges\.txt|vocab\.(txt|json)"
    r"|(config|params|tekken|tokenizer|added_tokens|special_tokens_map|chat_template)\.json"
    r"|(generation|tokenizer|adapter|\w*processor|\w*quant\w*)_config\.json"
)
_CODE = (".py", ".tiktoken")
_LARGEST_HEADER = 100_000_000  # the format's own limit
_WRAPPED = re.compile(r"(^module|\b_orig_mod|\b_fsdp_wrapped_module)\.")
_HEAD = re.compile(r"head|embed_out|unembed|ff_out|(^|\.)output(_layer)?\.weight")

TOKENIZER_FILE = re.compile(r"(tokenizer|vocab|tekken)\.json|vocab\.txt|.*\.(model|tiktoken)")
NO_TOKENIZER = "it has no tokenizer; put one beside it with tokenizer.save_pretrained(FOLDER)"


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path} is not JSON: {error}") from None
    if not isinstance(content, dict):
        raise ValueError(f"{path} is not a JSON object")
    return content


def weight_files(folder: Path) -> list[Path]:
    files = [path for path in sorted(folder.iterdir()) if _MODEL_FILE.fullmatch(path.name)]
    safe = [path for path in files if path.suffix == ".safetensors"]
    return safe or [path for path in files if path.suffix == ".bin"]


def has_tokenizer(folder: Path) -> bool:
    return any(TOKENIZER_FILE.fullmatch(path.name) for path in folder.iterdir())


def has_template(folder: Path) -> bool:
    settings = folder / "tokenizer_config.json"
    in_settings = settings.exists() and read_json(settings).get("chat_template")
    return bool(in_settings or list(folder.glob("chat_template*")))


def revision_of(folder: Path, with_code: bool = False) -> str:
    """A hash of the model's files, by content, since size and time can survive an overwrite."""
    files = [
        path
        for path in sorted(folder.iterdir())
        if path.is_file()
        and (_MODEL_FILE.fullmatch(path.name) or (with_code and path.suffix in _CODE))
    ]
    return hashlib.sha256(b"".join(map(_digest, files))).hexdigest()[:40]


def tensor_names(files: Iterable[Path]) -> set[str]:
    """The names in the files' safetensors headers. Empty where only an engine can read them."""
    names: set[str] = set()
    for path in files:
        with path.open("rb") as file:
            size = int.from_bytes(file.read(8), "little")
            if path.suffix != ".safetensors" or size > _LARGEST_HEADER:
                return set()
            try:
                names.update(json.loads(file.read(size)))
            except ValueError:
                raise ValueError(f"{path} is cut short, or is not a safetensors file") from None
    return names - {"__metadata__"}


def check_loadable(folder: Path) -> None:
    """Raise ValueError if the files alone show a fault. An engine checks each tensor later."""
    if not (names := tensor_names(weight_files(folder))):
        return
    if wrapped := [name for name in names if _WRAPPED.search(name)]:
        raise ValueError(why_tensors_fail(missing=(), unexpected=wrapped))
    untied = read_json(folder / "config.json").get("tie_word_embeddings") is False
    if untied and not any(map(_HEAD.search, names)):
        raise ValueError(why_tensors_fail(missing=["lm_head.weight"], unexpected=()))
    if not has_tokenizer(folder):
        raise ValueError(NO_TOKENIZER)


def why_tensors_fail(missing: Collection[str], unexpected: Collection[str]) -> str:
    parts = ["its tensors do not load, so it would not answer as it was trained"]
    if missing:
        parts.append(f"it lacks {_some(missing)}")
    if unexpected:
        parts.append(f"the model has no place for {_some(unexpected)}")
    if any(map(_WRAPPED.search, unexpected)):
        parts.append("save the model inside the torch.compile, DDP or FSDP wrapper")
    elif missing and all(map(_HEAD.search, missing)):
        parts.append("save it with its output head, from AutoModelForCausalLM")
    return "; ".join(parts)


def _some(names: Collection[str]) -> str:
    first = ", ".join(sorted(names)[:3])
    return f"{first} and {len(names) - 3} more" if len(names) > 3 else first


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return path.name.encode() + hashlib.file_digest(file, "sha256").digest()

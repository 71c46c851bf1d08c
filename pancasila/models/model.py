"""A model, and the provider or engine that serves it."""

import hashlib
import json
import re
from datetime import date
from functools import cached_property
from typing import Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from pancasila.models.abilities import ABILITIES, Abilities
from pancasila.models.provider import Provider, Served

Kind = Literal["api", "instruct", "base"]
WeightsId = tuple[str, str | None]
ENGINES = ("vllm", "transformers")
_CANONICAL = json.JSONEncoder(sort_keys=True, separators=(",", ":"))


def canonical_json(value: object) -> str:
    return _CANONICAL.encode(value)


class Adapter(BaseModel):
    """What looking up a LoRA adapter showed."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    base_revision: str
    rank: PositiveInt
    beyond_vllm: str | None = None
    """What in it vLLM would refuse or skip."""
    changes_base: bool = False
    """Loading it rewrites the base's weights, so it shares no engine."""


class Model(Served):
    """One entry of a roster: who answers, with which settings, and at what price."""

    provider: Provider
    id: str = Field(min_length=1)
    revision: str | None = None
    kind: Kind | None = None
    """Unset only for an open model that has not been looked up yet."""
    family: str | None = None
    params_b: PositiveFloat | None = None
    backbone: str | None = None
    temperature: NonNegativeFloat | Literal["default"] = 0.0
    token_cap: PositiveInt | None = None
    """In place of the protocol's 8, for a model that says some words before its letter."""
    thinks: bool = False
    """Thinking cannot be switched off, so the protocol's cap is not even tried."""
    dtype: Literal["bfloat16", "float16", "float32"] | None = None
    gpus: NonNegativeInt | None = None
    """Unset: from its size. 0: on the CPU, however large."""
    engine_args: dict[str, Any] = Field(default_factory=dict)
    gated: bool | None = None
    usd_per_mtok_in: NonNegativeFloat | None = None
    usd_per_mtok_out: NonNegativeFloat | None = None
    retires: date | None = None
    unverified: tuple[str, ...] = ()
    note: str | None = None
    in_groups: bool = True
    base: str | None = None
    """The model that an adapter was trained on."""
    series: str | None = None
    """The training run of which this is a checkpoint."""
    step: NonNegativeInt | None = None

    # Found by looking it up. An adapter has its base's size and architecture.
    weight_bytes: int | None = None
    architecture: str | None = None
    quantised: bool = False
    adapter: Adapter | None = None
    branch: str | None = Field(default=None, exclude=True)
    """The hub's branch or tag that led to `revision`, so that a download is found by it offline."""
    base_branch: str | None = Field(default=None, exclude=True)
    held: Any = Field(default=None, exclude=True, repr=False)
    """The caller's own object, for a model in memory."""
    lookup_error: str | None = Field(default=None, exclude=True)
    """Why looking it up showed that it cannot be asked."""

    @model_validator(mode="before")
    @classmethod
    def _without_dropped_field(cls, fields: Any) -> Any:
        """Stored runs hold `content`, a second hash of a folder."""
        if isinstance(fields, dict) and "content" in fields:
            return {name: value for name, value in fields.items() if name != "content"}
        return fields

    @model_validator(mode="after")
    def _engines_are_greedy(self) -> Self:
        if not self.can.call_api and self.temperature != 0:
            raise ValueError("an open model is greedy; to sample, set temperature in a prompt")
        return self

    @property
    def can(self) -> Abilities:
        abilities = ABILITIES[self.provider.api]
        return abilities if self.provider.top_logprobs else abilities._replace(give_logprobs=False)

    @property
    def all_params(self) -> dict[str, Any]:
        return self.provider.params | self.params

    @property
    def prices(self) -> tuple[float, float] | None:
        """Dollars a million tokens, in and out: its own, or else its provider's ceiling."""
        if not self.can.call_api:
            return 0.0, 0.0
        for price_in, price_out in (
            (self.usd_per_mtok_in, self.usd_per_mtok_out),
            (self.provider.ceiling_usd_per_mtok_in, self.provider.ceiling_usd_per_mtok_out),
        ):
            if price_in is not None and price_out is not None:
                return price_in, price_out
        return None

    def cost(self, input_tokens: float, output_tokens: float) -> float:
        price_in, price_out = self.prices or (0.0, 0.0)
        return (input_tokens * price_in + output_tokens * price_out) / 1e6

    @cached_property
    def identity(self) -> str:
        """All about the model that can change a reply, as JSON: never a key, limit or price."""
        facts: dict[str, Any] = {
            "api": self.provider.api,
            "endpoint": (self.provider.base_url or "").rstrip("/"),
            "id": self.id,
            "revision": self.revision,
            "params": self.all_params,
            "temperature": self.temperature,
        }
        if not self.can.call_api:
            changing = {k: v for k, v in self.engine_args.items() if k not in _CAPACITY_ARGS}
            facts |= {"kind": self.kind, "dtype": self.dtype, "engine_args": changing}
        if self.adapter:
            facts["base"] = self.base, self.adapter.base_revision
        return canonical_json({name: fact for name, fact in facts.items() if fact})

    @cached_property
    def shelf(self) -> str:
        """The name of this model's folder in a store."""
        readable = re.sub(r"[^a-z0-9.]+", "-", self.id.lower())[-60:].strip("-.")
        return f"{readable}-{hashlib.sha256(self.identity.encode()).hexdigest()[:12]}"

    @property
    def weights_id(self) -> WeightsId:
        """The repository and revision to download, whatever the model's settings."""
        return self.id, self.revision

    @cached_property
    def engine_id(self) -> str:
        """Equal for models that one loaded engine can serve, such as a base and its adapters."""
        loaded = self if self.adapter and self.adapter.changes_base else self.without_adapter
        weights = loaded.id, loaded.revision, loaded.base
        return canonical_json([self.provider.api, weights, self.dtype, self.gpus, self.engine_args])

    @cached_property
    def without_adapter(self) -> "Model":
        """An adapter's base model, or any other model itself."""
        if not self.adapter:
            return self
        found = {"revision": self.adapter.base_revision, "branch": self.base_branch}
        return self.but(id=self.base, base=None, adapter=None, **found)

    @property
    def runs_own_code(self) -> bool:
        return self.engine_args.get("trust_remote_code") is True

    def but(self, **changes: Any) -> "Model":
        """A copy with these fields changed. `model_copy` would carry over the cached identity."""
        return Model(**{name: getattr(self, name) for name in Model.model_fields} | changes)


# These size an engine without changing what it computes.
_CAPACITY_ARGS = {
    "block_size",
    "enforce_eager",
    "gpu_memory_utilization",
    "language_model_only",
    "max_model_len",
    "max_num_batched_tokens",
    "max_num_seqs",
}

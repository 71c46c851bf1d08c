"""An API or an engine that serves models, and its limits."""

import os
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
)

VariableName = Annotated[str, Field(pattern=r"^[A-Z_][A-Z0-9_]*$")]  # never a pasted key


class Served(BaseModel):
    """What a provider sets for all its models, and a model for itself."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    name: str
    rpm: PositiveFloat | None = None
    tpm: PositiveFloat | None = None
    concurrency: PositiveInt | None = None
    timeout_s: PositiveFloat | None = None
    params: dict[str, Any] = {}
    """Sent with each request; for an engine, given to the chat template."""


class Provider(Served):
    api: Literal["openai", "anthropic", "gemini", "vllm", "transformers", "memory", "function"]
    base_url: str | None = Field(default=None, pattern=r"^https?://[^@?\s]+$")
    key_env: tuple[VariableName, ...] = ()
    """Environment variables that may hold the key. The first that is set wins."""
    cap_field: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    json_mode: Literal["schema", "object", "none"] = "schema"
    top_logprobs: NonNegativeInt = 20
    """How many log-probabilities to ask for; 0 where the API has none."""
    wait_codes: tuple[str, ...] = ()
    """Error codes that mean "wait" here, though they mean "no credit" elsewhere."""
    quota_codes: tuple[str, ...] = ()
    blocked_codes: tuple[str, ...] = ()
    ceiling_usd_per_mtok_in: NonNegativeFloat | None = None
    ceiling_usd_per_mtok_out: NonNegativeFloat | None = None
    batch: bool = True
    """It has its API's batch endpoints, at half price."""
    watch: bool = False

    @field_validator("key_env", mode="before")
    @classmethod
    def _one_or_many(cls, names: object) -> object:
        return (names,) if isinstance(names, str) else names

    def key(self) -> str | None:
        """Read when needed and never kept, so that no record can hold it."""
        keys = (os.environ.get(name, "").strip() for name in self.key_env)
        return next(filter(None, keys), None)

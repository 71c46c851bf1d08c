"""An API or an engine that serves models, and its limits."""

import os
import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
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
    first_rpm: PositiveFloat | None = None
    """A first guess at the account's limit, from which the pace rises. `rpm` is a ceiling."""
    limit_headers: bool = False
    """Its responses state each model's limits for a minute."""
    self_hosted: bool | None = None
    """Unset: it is, if its address is plain http."""
    api_version: str | None = Field(default=None, pattern=r"^[\w.-]+$")
    """Azure's `api-version`; for Gemini, the version in the address."""
    vertex: bool = False
    """Gemini on Vertex AI: with a key, or with a `project` and Google Cloud's credentials."""
    project: str | None = Field(default=None, pattern=r"^[\w.:-]+$")
    location: str = Field(default="global", pattern=r"^[\w-]+$")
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

    @model_validator(mode="before")
    @classmethod
    def _cloud_defaults(cls, given: Any) -> Any:
        """Split the version off an address pasted from Azure, and turn batches off on a cloud."""
        if not isinstance(given, dict):
            return given
        pasted = r"(.*?)(?:/chat/completions)?\?api-version=([\w.-]+)"
        if found := re.fullmatch(pasted, str(given.get("base_url"))):
            given = {"api_version": found[2]} | given | {"base_url": found[1]}
        if given.get("project"):
            given = {"vertex": True} | given
        azure = given.get("api") == "openai" and given.get("api_version")
        return {"batch": False} | given if azure or given.get("vertex") else given

    @model_validator(mode="after")
    def _fields_fit_the_api(self) -> Self:
        if (self.vertex or self.project) and not (self.api == "gemini" and self.vertex):
            raise ValueError('project and vertex = true are for api = "gemini" on Vertex AI')
        if self.vertex and not (self.project or self.key_env):
            raise ValueError("Vertex AI needs a project, or a key_env")
        if self.api_version and self.api not in ("openai", "gemini"):
            raise ValueError('api_version is for api = "openai" (Azure) or "gemini"')
        return self

    @property
    def is_own_server(self) -> bool:
        """Whether it is a self-hosted server that speaks OpenAI's API, as vLLM's does."""
        own = (
            str(self.base_url).startswith("http:") if self.self_hosted is None else self.self_hosted
        )
        return own and self.api == "openai" and not self.api_version

    def key(self) -> str | None:
        """The API key, if one is set that can be sent. It is never kept, so no record holds it."""
        return None if self.why_no_key() else next(iter(self._set_keys().values()), None)

    def why_no_key(self) -> str | None:
        """Why it cannot be called with the keys in the environment, if it cannot."""
        for name, key in self._set_keys().items():
            if key.isascii() and key.isprintable():
                return None
            return (
                f"the API key in {name} holds a line break, or another character that no key has; "
                "set it again"
            )
        return f"no API key; set {' or '.join(self.key_env)}" if self.key_env else None

    def _set_keys(self) -> dict[str, str]:
        return {name: key for name in self.key_env if (key := os.environ.get(name, "").strip())}


BATCH_PRICE = 0.5
"""Of the list price, at all three APIs."""
ELSEWHERE = Provider(name="made elsewhere", api="openai", base_url=None)
"""Of models whose replies come from a file: they can be scored, but not asked."""

"""The limits that earlier commands learned, kept in the user's cache for estimates."""

import hashlib
import json
import logging
import math
import os
from pathlib import Path

from pancasila.backends.apis.allowance import Allowance
from pancasila.backends.apis.limits import MOST_IN_FLIGHT, may_widen
from pancasila.models.model import Model, canonical_json

log = logging.getLogger(__name__)

FORMAT = 1
_WORTH_REWRITING = 0.05


def as_expected(model: Model) -> Model:
    """The model with the limits to expect: the user's, and those learned or first guessed."""
    provider, learned = model.provider, recall(model)
    if learned:
        in_flight = MOST_IN_FLIGHT if may_widen(model) else model.concurrency
        return model.but(rpm=min(learned, model.rpm or math.inf), concurrency=in_flight)
    if provider.first_rpm and not (model.rpm or provider.rpm):
        return model.but(provider=provider.model_copy(update={"rpm": provider.first_rpm}))
    return model


def recall(model: Model) -> float | None:
    """The calls a minute that an earlier command learned, or None if the cache has none."""
    try:
        kept = json.loads(_path(model).read_text())
        return float(kept["rpm"]) if kept["format"] == FORMAT and 0 < kept["rpm"] < 1e15 else None
    except (OSError, ValueError, LookupError, TypeError):
        return None


def remember(model: Model, allowance: Allowance) -> None:
    guess = model.provider.first_rpm
    if not (guess or allowance.stated_rpm or allowance.was_throttled):
        return
    known, rpm = recall(model), allowance.stated_rpm or allowance.answered_rpm
    only_a_floor = not (allowance.stated_rpm or allowance.was_throttled)
    if not rpm or (only_a_floor and rpm < (known or guess or 0)):
        return
    if known and math.isclose(rpm, known, rel_tol=_WORTH_REWRITING):
        return
    try:
        (path := _path(model)).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps({"format": FORMAT, "model": model.id, "rpm": round(rpm, 1)}))
    except OSError as error:
        log.debug("The limit of %s was not remembered: %s", model.name, error)


def _path(model: Model) -> Path:
    """The cache file, named by address, model and the key's variable, and never by the key."""
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    folder = Path(os.environ.get("PANCASILA_CACHE") or Path(caches, "pancasila"))
    account = canonical_json([model.provider.base_url, model.provider.key_env, model.id])
    return folder / "limits" / f"{hashlib.sha256(account.encode()).hexdigest()[:24]}.json"

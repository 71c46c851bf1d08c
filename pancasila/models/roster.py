"""The known models and providers, and choosing among them."""

import difflib
import glob
import logging
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from pancasila.errors import InputError, explain
from pancasila.models.model import ENGINES, Model
from pancasila.models.provider import Provider
from pancasila.models.secrets import secrets_in
from pancasila.storage.config import read_toml

log = logging.getLogger(__name__)

FORMAT = 1
_NOTICE = timedelta(days=90)
GROUPS = ("api", "instruct", "base", "all")
_BUILT_IN = Path(__file__).parents[1] / "data" / "roster.toml"
_Record = TypeVar("_Record", bound=BaseModel)


class Watch(BaseModel):
    """What a nightly run takes for a new model, beside the providers with `watch = true`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    organisations: tuple[str, ...] = ()
    include: tuple[str, ...] = ("*",)
    exclude: tuple[str, ...] = ()
    min_params_b: float = 0
    max_params_b: float = 35


class _File(BaseModel):
    model_config = ConfigDict(extra="forbid")

    format: int = FORMAT
    providers: dict[str, dict[str, Any]] = {}
    models: dict[str, dict[str, Any]] = {}
    roles: dict[str, str | list[str]] = {}
    watch: Watch = Watch()


@dataclass(frozen=True)
class Roster:
    """The providers and models that can be named."""

    providers: dict[str, Provider]
    models: dict[str, Model]
    roles: dict[str, list[Model]]
    watch: Watch

    def select(self, names: Sequence[str], today: date | None = None) -> list[Model]:
        """The models that these names, globs, groups, roles, ids and folders stand for."""
        today = today or date.today()
        chosen = {model.name: model for name in names for model in self._expand(name, today)}
        if not chosen:
            raise InputError("no model was chosen; `pancasila models` lists them")
        _warn_of_retirements(chosen.values(), today)
        return list(chosen.values())

    def _expand(self, name: str, today: date) -> list[Model]:
        folded = name.casefold()
        for model in self.models.values():
            if folded == model.name.casefold():
                return [_named(model, today)]
        if folded in self.roles:
            holders = self.roles[folded]
            return [next((m for m in holders if not is_retired(m, today)), holders[-1])]
        if folded in GROUPS:
            grouped = [model for model in self.models.values() if model.in_groups]
            return _current([m for m in grouped if folded in ("all", m.kind)], today)
        if matched := [m for m in self.models.values() if fnmatchcase(m.name.casefold(), folded)]:
            return _current(matched, today)
        for model in self.models.values():
            if name in (model.id, f"{model.provider.name}/{model.id}"):
                return [_named(model, today)]
        return [self._unlisted(each) for each in _folders(name) or [name]]

    def _unlisted(self, name: str) -> Model:
        engine, folder = self.providers["vllm"], Path(name).expanduser()
        prefix, _, rest = name.partition("/")
        if folder.is_dir():
            return Model(name=name.rstrip("/"), provider=engine, id=str(folder.resolve()))
        if name.startswith(("/", ".", "~")):
            raise InputError(f"{name}: no such checkpoint folder")
        if rest and (provider := self.providers.get(prefix)):
            return Model(name=name, provider=provider, id=rest, kind=_api_kind(provider))
        if re.fullmatch(r"[\w.-]+/[\w.-]+", name):
            return Model(name=name, provider=engine, id=name)
        close = difflib.get_close_matches(name, [*self.models, *GROUPS], n=1)
        hint = f'did you mean "{close[0]}"?' if close else "`pancasila models` lists them"
        raise InputError(f'no model is named "{name}"; {hint}')


def is_retired(model: Model, today: date) -> bool:
    return model.retires is not None and model.retires <= today


def load_roster(path: str | Path | None = None) -> Roster:
    """The built-in roster, extended field by field with the user's file."""
    built_in, own = _read(_BUILT_IN), _read(path) if path else _File()
    providers = {}
    for name, fields in _merged(built_in.providers, own.providers):
        where = f"{path}, [providers.{name}]"
        if isinstance(fields.get("api"), str):
            fields["api"] = fields["api"].casefold()
        providers[name] = provider = _checked(Provider, fields | {"name": name}, where)
        if provider.api not in ENGINES and not provider.base_url:
            raise InputError(f"{where}: base_url is required")
        _refuse_secrets(fields, provider, where)
    models, by_folded_name = {}, {name.casefold(): each for name, each in providers.items()}
    for name, fields in _merged(built_in.models, own.models):
        where = f"{path}, [models.{name}]"
        if nested := [
            key for key, value in fields.items() if isinstance(value, dict) and "provider" in value
        ]:
            raise InputError(
                f'{where}: a name with a dot needs quotes: [models."{name}.{nested[0]}"]'
            )
        if not (served_by := by_folded_name.get(str(fields.get("provider")).casefold())):
            raise InputError(f"{where}: provider must be one of {', '.join(providers)}")
        fields = {"id": name} | fields | {"name": name, "provider": served_by}
        if kind := _api_kind(served_by):
            fields["kind"] = kind
        for field in () if kind else fields.keys() & {"id", "base"}:
            folder = Path(path or ".").parent / Path(str(fields[field])).expanduser()
            if folder.is_dir():
                fields[field] = str(folder.resolve())
        models[name] = _checked(Model, fields, where)
        _refuse_secrets(fields, served_by, where)
    roles = {}
    for role, holders in (built_in.roles | own.roles).items():
        names = [holders] if isinstance(holders, str) else holders
        if not names or set(names) - set(models):
            raise InputError(f"{path}, [roles]: {role} must name models of the roster")
        roles[role] = [models[name] for name in names]
    return Roster(providers, models, roles, own.watch)


def _read(path: str | Path) -> _File:
    fields = read_toml(path)
    if isinstance(version := fields.get("format"), int) and version > FORMAT:
        raise InputError(f"{path} has roster format {version}; upgrade pancasila to read it")
    file = _checked(_File, fields, str(path))
    for table in (file.providers, file.models):
        spelling = {name.casefold(): name for name in table}
        if name := next((name for name in table if spelling[name.casefold()] != name), None):
            twin = spelling[name.casefold()]
            raise InputError(f'{path}: "{name}" and "{twin}" differ only in case; rename one')
    return file


def _merged(
    built_in: dict[str, dict[str, Any]], own: dict[str, dict[str, Any]]
) -> list[tuple[str, dict[str, Any]]]:
    spelling = {name.casefold(): name for name in built_in}
    own = {spelling.get(name.casefold(), name): fields for name, fields in own.items()}
    return [(name, built_in.get(name, {}) | own.get(name, {})) for name in built_in | own]


def _checked(record: type[_Record], fields: dict[str, Any], where: str) -> _Record:
    try:
        return record.model_validate(fields)
    except ValidationError as error:
        raise InputError(f"{where}: {explain(error)}") from None


def _refuse_secrets(fields: dict[str, Any], provider: Provider, where: str) -> None:
    for table in ("params", "engine_args"):
        for name in secrets_in(fields.get(table), table, provider.key()):
            raise InputError(
                f"{where}: {name} holds a key, which would be written into every run; put it in an "
                "environment variable, and name that in key_env (the hub reads HF_TOKEN)"
            )


def _folders(pattern: str) -> list[str]:
    """The folders that a glob matches, with checkpoint-900 before checkpoint-1000."""
    if not glob.has_magic(pattern) or Path(pattern).expanduser().is_dir():
        return []
    found = filter(os.path.isdir, glob.glob(os.path.expanduser(pattern)))
    return sorted(found, key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(20), name))


def _api_kind(provider: Provider) -> Any:
    return None if provider.api in ENGINES else "api"


def _named(model: Model, today: date) -> Model:
    if is_retired(model, today):
        log.warning("%s retired on %s; trying it because it was named", model.name, model.retires)
    return model


def _warn_of_retirements(models: Iterable[Model], today: date) -> None:
    soon = [m for m in models if is_retired(m, today + _NOTICE) and not is_retired(m, today)]
    if soon:
        dates = ", ".join(f"{model.name} ({model.retires})" for model in soon)
        log.warning("These models retire soon, and cannot be asked after that: %s", dates)


def _current(models: list[Model], today: date) -> list[Model]:
    if retired := [f"{m.name} ({m.retires})" for m in models if is_retired(m, today)]:
        log.warning("Skipping retired models; name one to try it: %s", ", ".join(retired))
    return [model for model in models if not is_retired(model, today)]

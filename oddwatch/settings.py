"""Settings from flags, else the environment, else a TOML file, else their defaults.

The three groups declare the settings. Names, types and checks are all read from their fields.
"""

import difflib
import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import inspect

from consumers.errors import SettingsError
from consumers.formats.settings import ReadingSettings
from consumers.settings import WorkerSettings
from operators.settings import DetectionSettings

PREFIX = "ODDWATCH_"


class Settings(NamedTuple):
    worker: WorkerSettings
    reading: ReadingSettings
    detection: DetectionSettings


class _Given(NamedTuple):
    value: Any
    where: str


def _bare(kind: inspect.Type) -> Any:
    """The type without its description, and without the None that stands for "not set"."""
    if isinstance(kind, inspect.Metadata):
        return _bare(kind.type)
    if isinstance(kind, inspect.UnionType):
        return _bare(next(t for t in kind.types if not isinstance(t, inspect.NoneType)))
    return kind


def _kind(annotation: Any) -> Any:
    return _bare(inspect.type_info(annotation))


def _types(*groups: Any) -> dict[str, Any]:
    return {field.name: field.type for group in groups for field in msgspec.structs.fields(group)}


_GROUPS = tuple(Settings.__annotations__.values())
_TYPES = _types(*_GROUPS)
_LISTS = (inspect.VarTupleType, inspect.ListType)


def load_settings(config: Path | None = None, **flags: Any) -> Settings:
    """Flags are named as the settings are. One that is None or an empty list was not given."""
    file = config or (Path(name) if (name := os.environ.get(PREFIX + "CONFIG")) else None)
    layers = [
        _from_file(file) if file else [],
        _from_environment(os.environ),
        _from_flags(flags),
    ]
    given: dict[str, _Given] = {}
    for layer in layers:
        for name, (value, where) in layer:
            if isinstance(_kind(_TYPES[name]), inspect.DictType) and isinstance(value, dict):
                earlier = given[name].value if name in given else {}
                value = (earlier if isinstance(earlier, dict) else {}) | _flatten(value)
            elif isinstance(_kind(_TYPES[name]), _LISTS) and isinstance(value, str):
                value = [value]
            given[name] = _Given(value, where)
    return Settings(*(_build(group, given) for group in _GROUPS))


def _from_file(file: Path) -> Iterable[tuple[str, _Given]]:
    try:
        table = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise SettingsError(f"{file}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise SettingsError(f"{file} is not valid TOML in UTF-8: {error}") from None
    for name, value in table.items():
        _check_name(name, value, _TYPES, str(file))
        yield name, _Given(value, str(file))


def _check_name(name: str, value: Any, types: Mapping[str, Any], where: str) -> None:
    if name not in types:
        close = difflib.get_close_matches(name.lower(), types, n=1)
        hint = f" Did you mean {close[0]}?" if close else ""
        if isinstance(value, dict) and value.keys() & types.keys():
            hint = f" Settings stand at the top of the file, under no [{name}] heading."
        raise SettingsError(f"{where}: there is no setting {name!r}.{hint}")
    kind = _kind(types[name])
    if isinstance(kind, inspect.DictType) and isinstance(value, dict):
        for stray in sorted(value.keys() & types.keys()):
            raise SettingsError(f"{where}: move {stray} above the [{name}] heading.")
    if isinstance(kind, _LISTS) and isinstance(item := _bare(kind.item_type), inspect.StructType):
        inner = _types(item.cls)
        for table in value if isinstance(value, list) else []:
            for pair in table.items() if isinstance(table, dict) else []:
                _check_name(*pair, inner, f"{where}, under [[{name}]]")


def _from_environment(environment: Mapping[str, str]) -> Iterable[tuple[str, _Given]]:
    """Others may share the prefix (Kubernetes adds some), so only near misses are errors."""
    for variable, text in sorted(environment.items()):
        if not variable.startswith(PREFIX) or not text:
            continue
        name = variable.removeprefix(PREFIX).lower()
        table, _, entry = name.partition("_")
        if name in _TYPES:
            yield name, _Given(_parse(text, _kind(_TYPES[name]), variable), variable)
        elif table in _TYPES and isinstance(_kind(_TYPES[table]), inspect.DictType):
            yield table, _Given({entry.replace("_", "."): text}, variable)
        elif close := difflib.get_close_matches(name, _TYPES, n=1, cutoff=0.85):
            meant = PREFIX + close[0].upper()
            raise SettingsError(f"There is no setting {variable}. Did you mean {meant}?")


def _parse(text: str, kind: Any, variable: str) -> Any:
    """A list is JSON or is separated by commas. A table is JSON."""
    if isinstance(kind, _LISTS) and not text.lstrip().startswith("["):
        return [item.strip() for item in text.split(",") if item.strip()]
    if isinstance(kind, (*_LISTS, inspect.DictType)):
        try:
            return msgspec.json.decode(text)
        except ValueError as error:
            raise SettingsError(f"{variable}: {error}") from None
    return text


def _from_flags(flags: Mapping[str, Any]) -> Iterable[tuple[str, _Given]]:
    for name, value in flags.items():
        if value is not None and value != []:
            yield name, _Given(value, "--" + name.replace("_", "-"))


def _flatten(table: dict[str, Any], path: str = "") -> dict[str, Any]:
    """TOML reads an unquoted `sasl.username` as a table inside a table."""
    flat: dict[str, Any] = {}
    for name, value in table.items():
        flat |= (
            _flatten(value, f"{path}{name}.") if isinstance(value, dict) else {path + name: value}
        )
    return flat


def _build(group: Any, given: Mapping[str, _Given]) -> Any:
    values = {name: given[name].value for name in group.__struct_fields__ if name in given}
    try:
        return msgspec.convert(values, group, strict=False) if values else group()
    except msgspec.ValidationError as error:
        found = re.fullmatch(r"(.*) - at `\$\.((\w+).*)`", str(error), re.DOTALL)
        if found is None:
            raise SettingsError(f"Bad setting: {error}") from None
        problem, path, name = found.groups()
        if isinstance(kind := _kind(_TYPES[name]), inspect.LiteralType):
            problem += f"; choose from {', '.join(map(repr, kind.values))}"
        raise SettingsError(f"{given[name].where}: bad {path}: {problem}") from None

"""Settings from flags, else the environment, else a TOML file, else their defaults.

The groups declare the settings. Names, types and checks are all read from their fields.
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

from oddwatch.consumers.errors import SettingsError
from oddwatch.consumers.formats.settings import ReadingSettings
from oddwatch.consumers.notify.settings import NotifySettings
from oddwatch.consumers.settings import SECRET_PROPERTY, WorkerSettings
from oddwatch.operators.settings import DetectionSettings
from oddwatch.operators.spelling import LISTS, bare, check_names, kinds_of
from oddwatch.operators.states import conditions

PREFIX = "ODDWATCH_"
MAX_FILE_BYTES = 16 << 20

# What Kubernetes sets for a service named oddwatch-something.
_SERVICE_LINK = re.compile(r".*_(SERVICE_HOST|SERVICE_PORT\w*|PORT|PORT_\d+_(TCP|UDP)\w*)")
_KAFKA_FAMILIES = ("security", "sasl", "ssl")


class Settings(NamedTuple):
    worker: WorkerSettings
    reading: ReadingSettings
    detection: DetectionSettings
    notify: NotifySettings = NotifySettings()


class Given(NamedTuple):
    name: str
    value: Any
    where: str


GROUPS = tuple(Settings.__annotations__.values())
_KINDS = {name: kind for group in GROUPS for name, kind in kinds_of(group).items()}
# Tables of a client's properties, such as [kafka]. Each source adds to them.
_PROPERTY_TABLES = {
    name
    for name, kind in _KINDS.items()
    if isinstance(kind, inspect.DictType)
    and not isinstance(bare(kind.value_type), inspect.StructType)
}


def load_settings(config: Path | None = None, **flags: Any) -> Settings:
    """Flags are named as the settings are. One that is None or an empty list was not given."""
    return settle(gather(config, **flags))


def settings_file(config: Path | None) -> Path | None:
    return config or (Path(name) if (name := os.environ.get(PREFIX + "CONFIG")) else None)


def gather(config: Path | None = None, **flags: Any) -> list[Given]:
    """All that was given, weakest first."""
    file = settings_file(config)
    return [*(_from_file(file) if file else []), *_from_environment(), *_from_flags(flags)]


def settle(given: Iterable[Given]) -> Settings:
    values: dict[str, Any] = {}
    origins = {}
    for name, value, where in given:
        try:
            check_names({name: value}, _KINDS)
        except ValueError as error:
            raise SettingsError(f"{where}: {error}") from None
        if name in _PROPERTY_TABLES:
            if not isinstance(value, dict):
                raise SettingsError(f"{where}: {name} must be a table of properties.")
            value = values.get(name, {}) | dict(_properties(value, where))
        elif isinstance(_KINDS[name], LISTS) and isinstance(value, str):
            value = [value]
        values[name], origins[name] = value, where
    return _with_conditions(Settings(*(_build(group, values, origins) for group in GROUPS)))


def _with_conditions(settings: Settings) -> Settings:
    """A field that `active_when` compares with text is a state, or its texts would be dropped."""
    given = (each.active_when for each in settings.detection.overrides if each.active_when)
    compared = (each for text in given for each in conditions.parse(text).comparisons)
    states = [*settings.reading.states, *(c.field for c in compared if isinstance(c.value, str))]
    reading = msgspec.structs.replace(settings.reading, states=tuple(dict.fromkeys(states)))
    return settings._replace(reading=reading)


def read_text(file: Path, blame: str) -> str:
    try:
        with file.open("rb") as stream:
            content = stream.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise SettingsError(f"{blame} is over {MAX_FILE_BYTES >> 20} MB.")
        return content.decode("utf-8-sig")
    except OSError as error:
        raise SettingsError(f"{blame}: {error.strerror}.") from None
    except ValueError:
        raise SettingsError(f"{blame} is not text in UTF-8.") from None


def _from_file(file: Path) -> Iterable[Given]:
    try:
        table = tomllib.loads(read_text(file, str(file)))
    except (ValueError, RecursionError) as error:
        raise SettingsError(f"{file} is not valid TOML: {error}") from None
    for name, value in table.items():
        if misplaced := _misplaced(name, value):
            raise SettingsError(f"{file}: {misplaced}")
        yield Given(name, value, str(file))


def _misplaced(name: str, value: Any) -> str | None:
    """TOML puts a line under whichever heading came last, which is easy to forget."""
    strays = sorted(value.keys() & _KINDS.keys()) if isinstance(value, dict) else []
    if name in _PROPERTY_TABLES and strays:
        return f"move {strays[0]} above the [{name}] heading."
    if name not in _KINDS and name.partition(".")[0] in _KAFKA_FAMILIES:
        return f"{name} belongs with the Kafka properties, under the heading [kafka]."
    if name not in _KINDS and strays and not difflib.get_close_matches(name, _KINDS, cutoff=0.85):
        return f"settings stand at the top of the file, under no [{name}] heading."
    return None


def _from_environment() -> Iterable[Given]:
    """Others may share the prefix, so only near misses are errors."""
    for variable, text in sorted(os.environ.items()):
        if not variable.startswith(PREFIX) or not text or _SERVICE_LINK.fullmatch(variable):
            continue
        name = variable.removeprefix(PREFIX).lower()
        if name in _KINDS:
            yield Given(name, _parse(text, _KINDS[name], variable), variable)
        elif table := next((t for t in _PROPERTY_TABLES if name.startswith(f"{t}_")), None):
            entry = name.removeprefix(f"{table}_").replace("_", ".")
            yield Given(table, {entry: text}, variable)
        elif meant := _near_miss(name):
            meant = PREFIX + meant.upper()
            raise SettingsError(f"There is no setting {variable}. Did you mean {meant}?")


def _near_miss(name: str) -> str | None:
    if close := difflib.get_close_matches(name, [*_KINDS, "config"], n=1, cutoff=0.8):
        return None if name == "config" else close[0]
    first, _, rest = name.partition("_")
    if first in _KAFKA_FAMILIES:
        return f"kafka_{name}"
    if difflib.get_close_matches(first, ["kafka"], cutoff=0.8):
        return f"kafka_{rest}"
    return None


def _parse(text: str, kind: Any, variable: str) -> Any:
    """A list is JSON or is separated by commas. A table is JSON."""
    if isinstance(kind, LISTS) and not text.lstrip().startswith("["):
        return [item.strip() for item in text.split(",") if item.strip()]
    if isinstance(kind, (*LISTS, inspect.DictType, inspect.StructType)):
        try:
            return msgspec.json.decode(text)
        except (ValueError, RecursionError) as error:
            raise SettingsError(f"{variable}: {error}") from None
    return text


def _from_flags(flags: Mapping[str, Any]) -> Iterable[Given]:
    for name, value in flags.items():
        if value is not None and value != []:
            yield Given(name, value, "--" + name.replace("_", "-"))


def _properties(table: dict[str, Any], where: str, path: str = "") -> Iterable[tuple[str, Any]]:
    """TOML reads an unquoted `sasl.username` as a table inside a table.

    A credential's name followed by `.file` names the file that holds it.
    """
    for last, value in table.items():
        name = path + last
        stem = name.removesuffix(".file")
        if isinstance(value, dict):
            yield from _properties(value, where, f"{name}.")
        elif stem != name and (SECRET_PROPERTY.search(stem) or "user" in stem):
            # The path is not shown, in case the secret itself was put there.
            text = read_text(Path(str(value)), f"{where}: the file named by {name}")
            yield stem, text.rstrip("\r\n")
        else:
            yield name, value


def _build(group: Any, given: Mapping[str, Any], origins: Mapping[str, str]) -> Any:
    values = {name: given[name] for name in group.__struct_fields__ if name in given}
    try:
        return msgspec.convert(values, group, strict=False)
    except msgspec.ValidationError as error:
        found = re.fullmatch(r"(.*) - at `\$\.((\w+).*)`", str(error), re.DOTALL)
        if found is None:
            raise SettingsError(f"Bad setting: {error}") from None
        problem, path, name = found.groups()
        if isinstance(kind := _KINDS[name], inspect.LiteralType):
            problem += f"; choose from {', '.join(map(repr, kind.values))}"
        raise SettingsError(f"{origins[name]}: bad {path}: {problem}") from None

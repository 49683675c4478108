"""Telegraf's metrics, however they were written: a measurement, tags, fields and a time."""

from collections.abc import Hashable
from typing import Any

from oddwatch.consumers.formats.mapping.choices import Role
from oddwatch.consumers.formats.mapping.names import MOMENT, SERIES, Names, plain
from oddwatch.consumers.formats.parsers.lists import Object
from oddwatch.consumers.formats.size_limits import MAX_KEY_CHARACTERS

Tags = tuple[tuple[str, Any], ...]

_ESCAPES = str.maketrans({mark: f"\\{mark}" for mark in "\\,= "})
_CACHED = 1 << 17


class Points:
    """Makes flat objects of them. The key is the measurement and all tags: `pump,host=a,id=7`."""

    def __init__(self, names: Names) -> None:
        self._names = names
        self._time_name = names.settings.time or MOMENT
        self._safe: set[str] = set()  # names of fields that cannot be taken for a key or a time
        self.known: dict[Hashable, Object] = {}  # identities, by what they were made of

    def identity(self, measurement: str, tags: Tags) -> Object:
        """The members that give a row its key. Raises TypeError if a tag is a list or object."""
        members = self.known.get((measurement, tags))
        if members is None:
            pairs = sorted((name, str(value)) for name, value in tags)
            series = ",".join([_escape(measurement), *("=".join(map(_escape, p)) for p in pairs)])
            members = self._chosen(measurement, pairs, series)
            # 1 and True are equal as keys of a dict, and yet are different tags.
            if len(series) <= MAX_KEY_CHARACTERS and all(type(tag) is str for _, tag in tags):
                self.remember((measurement, tags), members)
        return members

    def remember(self, parts: Hashable, identity: Object) -> None:
        if len(self.known) > _CACHED:
            self.known.clear()
        self.known[parts] = identity

    def row(self, identity: Object, fields: Object, time: Any) -> Object:
        if not self._safe.issuperset(fields):
            if len(self._safe) > _CACHED:
                self._safe.clear()
            fields = {self._field_name(name, identity): cell for name, cell in fields.items()}
        row = fields | identity
        row.setdefault(self._time_name, time)
        return row

    def _field_name(self, name: str, identity: Object) -> str:
        names = self._names
        role = names.use(name).role
        if role is Role.KEY and names.settings.key and name not in identity:
            return name  # the settings ask for this field as a key
        if role is Role.TIME and names.settings.time:
            return name
        if role in (Role.KEY, Role.TIME):
            return names.field_name(name)
        self._safe.add(name)
        return name

    def _chosen(self, measurement: str, tags: list[tuple[str, str]], series: str) -> Object:
        if not self._names.settings.key:
            return {SERIES: series}
        parts = {"name": measurement, "measurement": measurement}
        for name, value in tags:
            parts[plain(name)] = parts[f"tags.{plain(name)}"] = value
        return {key: parts[plain(key)] for key in self._names.settings.key if plain(key) in parts}


def _escape(text: str) -> str:
    return text.translate(_ESCAPES)

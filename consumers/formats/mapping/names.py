"""What each name is for: by the settings, else as was inferred, else by what it is called."""

import re
from collections.abc import Collection, Sequence
from copy import copy
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple, Self
from urllib.parse import unquote

from oddwatch.consumers.formats.mapping.choices import Choice, Mapping, Role
from oddwatch.consumers.formats.settings import ORIGIN_KEY, USUAL_STATES, ReadingSettings

KEY_NAMES = ("sensor", "sensor_id", "device", "device_id", "key", "id")
TIME_NAMES = ("time", "timestamp", "ts", "datetime")
BATCH_NAMES = (
    *("metrics", "readings", "records", "measurements", "samples", "data", "values"),
    *("items", "events", "sensors", "devices", "payload"),
)
METRIC_MARK = "@"  # `avg@temp` is the field `avg` of the metric `temp`

# Members that the parsers add to a row.
SERIES = "@series"  # the key that a standard gives it
MOMENT = "@time"  # the time that it gives it
SENT = "@sent"  # when its envelope was made, which serves if it has no other time
LIST = "@list"  # the path of the list that it was an item of
DELAY = "@delay"  # seconds from the record's timestamp to the row's time
HEADER = "@header."  # then the name of a Kafka header


class Label(IntEnum):
    """How surely a field says what its row measures."""

    NONE = 0
    MAYBE = 1  # beside a value, if it is a word
    SURE = 2  # beside a value, even if it is a number
    ALWAYS = 3  # whatever the row's numbers are called


_LABELS = {
    **dict.fromkeys(("name", "type", "kind", "n"), Label.MAYBE),
    **dict.fromkeys(("field", "tag", "measurement", "channel", "point"), Label.SURE),
    **dict.fromkeys(("sensorname", "sensortype", "property", "signal"), Label.SURE),
    **dict.fromkeys(
        ("metric", "metricname", "tagname", "varname", "variable", "parameter"), Label.ALWAYS
    ),
}
_VALUES = {"value": 2, "metricvalue": 1, "varvalue": 1, "reading": 1, "v": 1, "val": 1}
_STATISTICS = {"min", "max", "avg", "mean", "median", "sum", "count", "std", "stddev"}
_VAGUE_RANK = KEY_NAMES.index("key")  # from here on, a name may be a message's and not a sensor's
_BOXES = {"string", "int", "long", "$oid"}  # as Avro's JSON and MongoDB wrap a cell
_DEVICES = {"dev", "device", "sensor", "asset", "machine"}
_ABOUT = {"meta", "metadata", "tags", "labels"}
_BODIES = {"data", "payload"}
_TIME_UNIT = re.compile(r"[(\[](s|sec|seconds|utc|gmt|unix|epoch)[)\]]$")
_FIELD, _IGNORED = Choice(Role.FIELD), Choice(Role.IGNORED)


class Use(NamedTuple):
    choice: Choice
    label: Label = Label.NONE
    value: int = 0  # of a row's fields, the highest takes the label as its name
    statistic: bool = False  # of whatever the label names

    @property
    def role(self) -> Role:
        return self.choice.role


class Names:
    def __init__(self, settings: ReadingSettings, mapping: Mapping | None = None) -> None:
        self.settings = settings
        self.mapping = mapping or Mapping()
        self.time_name = settings.time or TIME_NAMES[0]
        self._keys = self._ranks(settings.key or KEY_NAMES)
        self._times = self._ranks([settings.time] if settings.time else TIME_NAMES)
        self._watched = _matcher([*settings.fields, *map(self._inner, settings.fields)])
        inner = [name for name in map(self._inner, settings.ignore) if name != "*"]
        self._ignored = _matcher([*settings.ignore, *inner])
        self._states = _matcher(
            [*settings.states, *(f"*.{name}" for name in settings.states)], children=False
        )
        self.usual = lru_cache(maxsize=1 << 14)(self._usual)
        self._use_of = lru_cache(maxsize=1 << 14)(self._use)
        self._take(self.mapping)

    def under(self, mapping: Mapping) -> Self:
        """These with another mapping. What does not depend on it is not worked out again."""
        other = copy(self)
        other._take(mapping)
        return other

    def _take(self, mapping: Mapping) -> None:
        self.mapping, use_of, chosen = mapping, self._use_of, mapping.choices.get
        self.is_state = lru_cache(maxsize=1 << 14)(self._is_state)
        self.use = lru_cache(maxsize=1 << 14)(lambda name: use_of(name, chosen(name)))

    def _usual(self, name: str) -> Choice:
        """Going by the name alone. Inference starts from this."""
        word = plain(name)
        if word in self._keys:
            return Choice(Role.KEY, self._keys[word])
        if (bare := word if word in self._times else _TIME_UNIT.sub("", word)) in self._times:
            return Choice(Role.TIME, self._times[bare])
        if name == DELAY:
            return Choice(Role.IGNORED, delay="s")
        if name.startswith((LIST, HEADER)):
            return _IGNORED
        if name == SERIES:
            return _IGNORED if self.settings.key else Choice(Role.KEY, -1)
        if self.settings.key:
            return _FIELD
        *path, leaf = word.split(".")
        if not path or path == ["value"] or METRIC_MARK in word[1:]:
            return _FIELD
        if leaf in self._keys:
            is_sure = self._keys[leaf] < _VAGUE_RANK or path[-1] in _DEVICES | _BODIES
            return Choice(Role.NESTED, local=not is_sure)
        if leaf in _BOXES and ".".join(path) in self._keys:
            return Choice(Role.NESTED)
        if is_tag(name) or (leaf == "name" and path[-1] in _DEVICES | _BODIES):
            return Choice(Role.NESTED, local=True)
        return _FIELD

    def is_asked_for(self, name: str) -> bool:
        return bool(self._watched.fullmatch(name.strip()))

    def is_ignored(self, name: str) -> bool:
        return bool(self._ignored.fullmatch(name.strip()))

    def is_watched(self, name: str) -> bool:
        """As far as the settings go."""
        return not self.is_ignored(name) and (not self.settings.fields or self.is_asked_for(name))

    def field_name(self, label: str) -> str:
        """A metric named `time` or `id` must not be taken for the row's own."""
        choice = self.mapping.choices.get(label, _FIELD)
        is_taken = choice.role is not Role.FIELD or self.usual(label).role in (Role.KEY, Role.TIME)
        return f"value.{label}" if is_taken else label

    def identify(self, key: str) -> tuple[str, dict[str, str]]:
        """The Kafka key and the fields that give a record this key."""
        names = self.settings.key or KEY_NAMES[:1]
        parts = map(unquote, key.split("/")) if len(names) > 1 else [key]
        members = dict(zip(names, parts, strict=True))
        return members.pop(ORIGIN_KEY, key), members

    def unmatched(self, fields: Collection[str]) -> list[str]:
        """A sentence for each entry of the setting `fields` that none of these fields matches."""
        return [
            f"The setting `fields` names {name!r}, but no such field held a number."
            for name in self.settings.fields
            if not any(map(_matcher([name, self._inner(name)]).fullmatch, fields))
        ]

    def _is_state(self, name: str) -> bool:
        """Whether its texts are states. One that is named on purpose need not be in `fields`."""
        if not self._states.fullmatch(name.strip()) or name.startswith("@"):
            return False
        role, is_named = self.use(name).role, self.settings.states != USUAL_STATES
        return role is Role.FIELD or (
            role is Role.IGNORED and is_named and not self.is_ignored(name)
        )

    def _inner(self, path: str) -> str:
        """Envelopes are taken off, but a path may still begin with theirs."""
        wrappers = "|".join(("payload", "after", "fields", re.escape(self.settings.batch or ".")))
        return re.sub(rf"^(?:(?:{wrappers})\.)+(?=.)", "", path)

    def _ranks(self, paths: Sequence[str]) -> dict[str, int]:
        ranks = {plain(self._inner(path)): rank for rank, path in enumerate(paths)}
        return ranks | {plain(path): rank for rank, path in enumerate(paths)}

    def _use(self, name: str, choice: Choice | None) -> Use:
        settings, word, usual = self.settings, plain(name), self.usual(name)
        choice = choice or usual
        if settings.time and (usual.role is Role.TIME) != (choice.role is Role.TIME):
            choice = usual if usual.role is Role.TIME else _IGNORED
        if choice.role in (Role.IGNORED, Role.QUALITY) and self.is_asked_for(name):
            choice = choice if usual.role is Role.IGNORED else _FIELD
        if self.is_ignored(name):
            return Use(_IGNORED if choice.role in (Role.FIELD, Role.QUALITY) else choice)
        if choice.role is not Role.FIELD:
            return Use(choice)
        labels = {plain(settings.metric): Label.ALWAYS} if settings.metric else _LABELS
        values = {plain(settings.value): 2} if settings.value else _VALUES
        return Use(
            choice if self.is_watched(name) else _IGNORED,
            label=labels.get(word, Label.NONE),
            value=values.get(word, 0),
            statistic=word in _STATISTICS,
        )


def is_tag(name: str) -> bool:
    return plain(name).split(".")[:-1] in (["tags"], ["labels"])


@lru_cache(1 << 14)
def is_lasting(name: str) -> bool:
    """Whether it names a sensor or a device, and never a message, as `id` or `data.id` may."""
    *path, leaf = plain(name).split(".")
    if name == SERIES or leaf in ("sensorid", "deviceid"):
        return True
    if leaf in ("sensor", "device"):
        return not path or path[-1] in _DEVICES | _ABOUT
    return leaf in ("id", "key") and bool(path) and path[-1] in _DEVICES


@lru_cache(1 << 14)
def plain(name: str) -> str:
    """`Sensor ID`, `sensorId` and `sensor_id` are one name, and so are `@time` and `time`."""
    return re.sub(r"[\s_-]|^@(?=time)", "", name).casefold()


def _matcher(patterns: Sequence[str], *, children: bool = True) -> re.Pattern[str]:
    """Only `*` is special, since names hold brackets: `flow [l/s]`. A path covers its children."""
    choices = (".*".join(map(re.escape, pattern.strip().split("*"))) for pattern in patterns)
    any_choice = "|".join(choices) or "(?!)"
    ending = rf"(?:[.{METRIC_MARK}].*)?" * children
    return re.compile(rf"(?:{any_choice}){ending}", re.IGNORECASE | re.DOTALL)

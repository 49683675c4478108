"""What each name in a record or a header is for."""

import re
from collections.abc import Collection, Sequence
from enum import Enum, IntEnum
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

from oddwatch.consumers.formats.settings import ORIGIN_KEY, ReadingSettings

KEY_NAMES = ("sensor", "sensor_id", "device", "device_id", "key", "id")
VAGUE_RANK = KEY_NAMES.index("key")  # from here on, a name may be a message's and not a sensor's
TIME_NAMES = ("time", "timestamp", "ts", "datetime")
METRIC_MARK = "@"  # `avg@temp` is the field `avg` of the metric `temp`. OWNER_MARK starts with it


class Role(Enum):
    KEY = "key"
    TIME = "time"
    FIELD = "field"
    IGNORED = "ignored"


class Hint(Enum):
    """What a field becomes in a row that has no better."""

    NONE = 0
    TIME = 1  # if it holds a recent time
    DEVICE = 2  # as `dev.id`, which names the sensor
    OWNER = 3  # as `site.id`, which is part of the name
    TAG = 4


class Label(IntEnum):
    """How surely a field says what its row measures."""

    NONE = 0
    MAYBE = 1  # beside a value, if it is a word
    SURE = 2  # beside a value, even if it is a number
    ALWAYS = 3  # whatever the row's numbers are called


_MAYBE_TIMES = {"t", "at", "date", "epoch", "unixtime", "eventtime", "tsms", "timestampms"}
_MAYBE_TIMES |= {"createdat", "measuredat", "observedat", "recordedat", "receivedat"}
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
_BOXES = {"string", "int", "long", "$oid"}  # as Avro's JSON and MongoDB wrap a cell
_DEVICES = {"dev", "device", "sensor", "asset", "machine"}
_ABOUT = {"meta", "metadata", "tags", "labels"}
_BODIES = {"data", "payload"}


class Use(NamedTuple):
    role: Role
    rank: int = 0  # among the names of keys, or of times
    hint: Hint = Hint.NONE
    label: Label = Label.NONE
    value: int = 0  # of a row's fields, the highest takes the label as its name
    statistic: bool = False  # of whatever the label names
    lasting: bool = False  # it names a sensor or a device, and never a message


class Names:
    def __init__(self, settings: ReadingSettings) -> None:
        self.settings = settings
        self.time_name = settings.time or TIME_NAMES[0]
        self._keys = self._ranks(settings.key or KEY_NAMES)
        self._times = self._ranks([settings.time] if settings.time else TIME_NAMES)
        self._watched = _matcher([*settings.fields, *map(self._inner, settings.fields)] or ["*"])
        inner = [name for name in map(self._inner, settings.ignore) if name != "*"]
        self._ignored = _matcher([*settings.ignore, *inner])
        self.use = lru_cache(maxsize=1 << 14)(self._use)

    def field_name(self, label: str) -> str:
        """A metric named `time` or `id` must not be taken for the row's own."""
        return f"value.{label}" if self.use(label).role in (Role.KEY, Role.TIME) else label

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

    def _inner(self, path: str) -> str:
        """Envelopes are taken off, but a path may still begin with theirs."""
        wrappers = "|".join(("payload", "after", "fields", re.escape(self.settings.batch or ".")))
        return re.sub(rf"^(?:(?:{wrappers})\.)+(?=.)", "", path)

    def _ranks(self, paths: Sequence[str]) -> dict[str, int]:
        ranks = {plain(self._inner(path)): rank for rank, path in enumerate(paths)}
        return ranks | {plain(path): rank for rank, path in enumerate(paths)}

    def _use(self, name: str) -> Use:
        settings, word = self.settings, plain(name)
        if word in self._keys:
            rank = self._keys[word]
            return Use(Role.KEY, rank, lasting=not settings.key and rank < VAGUE_RANK)
        if word in self._times:
            return Use(Role.TIME, self._times[word])
        is_fraction = word.removesuffix(".nanos") in self._times  # of Protobuf's timestamps
        if is_fraction or self._ignored.fullmatch(name.strip()):
            return Use(Role.IGNORED, hint=self._hint(word))
        labels = {plain(settings.metric): Label.ALWAYS} if settings.metric else _LABELS
        values = {plain(settings.value): 2} if settings.value else _VALUES
        return Use(
            Role.FIELD if self._watched.fullmatch(name.strip()) else Role.IGNORED,
            hint=(hint := self._hint(word)),
            lasting=hint is Hint.DEVICE and _is_lasting(word),
            label=labels.get(word, Label.NONE),
            value=values.get(word, 0),
            statistic=word in _STATISTICS,
        )

    def _hint(self, word: str) -> Hint:
        *path, leaf = word.split(".")
        if path == ["value"] or METRIC_MARK in word[1:]:
            return Hint.NONE
        if path and not self.settings.key:
            if rank := self._keys.get(leaf, -1) + 1:
                sure = rank <= VAGUE_RANK or path[-1] in _DEVICES | _BODIES
                return Hint.DEVICE if sure else Hint.OWNER
            if leaf in _BOXES and ".".join(path) in self._keys:
                return Hint.DEVICE
            if path in (["tags"], ["labels"]):
                return Hint.TAG
            if leaf == "name" and path[-1] in _DEVICES | _BODIES:
                return Hint.OWNER
        is_time = leaf in self._times or leaf in _MAYBE_TIMES or ".".join(path) in self._times
        return Hint.TIME if is_time and not self.settings.time else Hint.NONE


def _is_lasting(path: str) -> bool:
    """`data.id` may be the message's, and `temp.sensor` a reading."""
    *_, parent, leaf = path.split(".")
    return parent in _DEVICES | _ABOUT or leaf in ("sensorid", "deviceid")


def plain(name: str) -> str:
    """`Sensor ID`, `sensorId` and `sensor_id` are one name, and so are `@time` and `time`."""
    return re.sub(r"[\s_-]|^@(?=time)", "", name).casefold()


def _matcher(patterns: Sequence[str]) -> re.Pattern[str]:
    """Only `*` is special, since names hold brackets: `flow [l/s]`. A path covers its children."""
    choices = (".*".join(map(re.escape, pattern.strip().split("*"))) for pattern in patterns)
    any_choice = "|".join(choices) or "(?!)"
    return re.compile(rf"(?:{any_choice})(?:[.{METRIC_MARK}].*)?", re.IGNORECASE | re.DOTALL)

"""What each name in a record or a header is for."""

import re
from collections.abc import Sequence
from enum import Enum
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

from consumers.formats.settings import ORIGIN_KEY, ReadingSettings

KEY_NAMES = ("sensor", "sensor_id", "device", "device_id", "key", "id")
VAGUE_RANK = KEY_NAMES.index("key")  # from here on, a name may be a message's and not a sensor's
TIME_NAMES = ("time", "timestamp", "ts", "datetime")
OWNER_MARK = "@"  # `value@p7` is the field `value` of one of the devices that share a key

_MAYBE_TIMES = {"t", "at", "date", "eventtime", "createdat", "measuredat", "tsms", "timestampms"}
_LABELS = {"metric", "field", "variable", "parameter", "tag", "measurement", "signal", "channel"}
_LABELS |= {"metricname", "tagname", "sensortype"}
_MAYBE_LABELS = {"name", "type"}
_DEVICES = {"dev", "device", "sensor", "asset", "machine"}
_ABOUT = {"meta", "metadata", "tags", "labels"}
_BODIES = {"data", "payload"}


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


class Use(NamedTuple):
    role: Role
    rank: int = 0  # among the names of keys, or of times
    hint: Hint = Hint.NONE
    # A label may say what the row's value measures. It needs a sureness of 3 with the value's.
    label: int = 0
    value: int = 0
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
        if self._ignored.fullmatch(name.strip()):
            return Use(Role.IGNORED, hint=self._hint(word))
        label = 2 if word in _LABELS else int(word in _MAYBE_LABELS)
        value = 2 if word == "value" else int(word in ("v", "val"))
        return Use(
            Role.FIELD if self._watched.fullmatch(name.strip()) else Role.IGNORED,
            hint=(hint := self._hint(word)),
            lasting=hint is Hint.DEVICE and _is_lasting(word),
            label=2 * (word == plain(settings.metric)) if settings.metric else label,
            value=2 * (word == plain(settings.value)) if settings.value else value,
        )

    def _hint(self, word: str) -> Hint:
        *path, leaf = word.split(".")
        if path == ["value"] or OWNER_MARK in word[1:]:
            return Hint.NONE
        if path and not self.settings.key:
            if rank := self._keys.get(leaf, -1) + 1:
                sure = rank <= VAGUE_RANK or path[-1] in _DEVICES | _BODIES
                return Hint.DEVICE if sure else Hint.OWNER
            if path in (["tags"], ["labels"]):
                return Hint.TAG
            if leaf == "name" and path[-1] in _DEVICES | _BODIES:
                return Hint.OWNER
        is_time = not self.settings.time and (leaf in self._times or leaf in _MAYBE_TIMES)
        return Hint.TIME if is_time else Hint.NONE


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
    return re.compile(rf"(?:{any_choice})(?:[.{OWNER_MARK}].*)?", re.IGNORECASE | re.DOTALL)

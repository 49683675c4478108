"""What a standard is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from msgspec import Struct

from oddwatch.consumers.formats.mapping.names import Names
from oddwatch.consumers.formats.standards.common.births import Births
from oddwatch.consumers.formats.standards.common.tagged_points import Points

Object = dict[str, Any]


class Rows(Struct):
    """Objects that are not to be taken apart any further."""

    rows: list[Object]


class Wrapped(Struct):
    """The content inherits the key and the time of the outer members."""

    outer: Object
    content: Any


@dataclass(slots=True)
class Context:
    names: Names
    points: Points
    births: Births
    key_of: Callable[[int], str] = lambda _: ""
    source: int = 0  # the record in hand
    mqtt_topic: str = ""  # that its bridge named

    @property
    def is_told(self) -> bool:
        """Whether the settings say where keys or items are, by their paths in the message."""
        return bool(self.names.settings.key or self.names.settings.batch)

"""What was inferred about one topic or file. It is stored, so it only ever gains fields."""

from enum import Enum

from msgspec import Struct


class Role(Enum):
    KEY = "key"  # a row's first, by rank, names its sensor
    NESTED = "nested"  # as `dev.id` or a tag: together they name a row that has no KEY
    PART = "part"  # tells apart rows that would otherwise share a series
    TIME = "time"  # a row's first, by rank, is its time
    QUALITY = "quality"
    FIELD = "field"
    IGNORED = "ignored"


AGAIN = "\0"
NAMING = (Role.KEY, Role.NESTED, Role.PART)


class Choice(Struct, frozen=True, omit_defaults=True):
    role: Role
    rank: int = 0  # a PART below zero goes before the KEY
    why: str = ""  # it is left out
    tentative: bool = False  # made on a few rows, and open to changes that cost no model
    local: bool = False  # a NESTED name that is unique only under the Kafka key
    recent: bool = False  # a TIME that counts only from 2001 on
    day_format: str | None = None  # of a TIME that is not ISO 8601
    clock: str | None = None  # the name that holds the time of day of this TIME's date
    calendar: tuple[str, ...] = ()  # those of the month, day, hour and so on of this TIME's year
    offsets: tuple[tuple[str, str], ...] = ()  # names of numbers to add to this TIME, with units
    delay: str = ""  # the unit in which it adds to the time that its row inherits
    covers: str = ""  # the path of what a QUALITY is about; empty for the whole row
    good: int = 0  # the number by which a QUALITY says that all is well


class Mapping(Struct, frozen=True, omit_defaults=True):
    choices: dict[str, Choice] = {}  # for each name that has been seen
    opened: tuple[str, ...] = ()  # paths of lists of records, and of text that holds readings
    # Keys found later to cover several sensors: the name that tells them apart, and the value of
    # the sensor that keeps the key. If that proves to be several too, the key follows with AGAIN.
    splits: dict[str, tuple[str, str]] = {}

    def named(self, *roles: Role) -> list[str]:
        found = [name for name, choice in self.choices.items() if choice.role in roles]
        return sorted(found, key=lambda name: (self.choices[name].rank, name))

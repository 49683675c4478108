"""Generated input in the manner of real products, with the series that it must be read as.

A generator asks its plant for each measurement, and so states the right reading as it writes.
Names are not compared: the series must be those asked for, with their times, and no others.
"""

import json
import math
import re
import uuid
from collections import Counter, defaultdict
from datetime import UTC, datetime
from random import Random
from typing import NamedTuple

T = 1768309200  # the 13th, so that no date is ambiguous
LOOKALIKES = {}


class Lookalike(NamedTuple):
    make: object
    either_way: str  # a pattern of the fields that may be watched or left out
    suffix: str  # of the file whose lines it gives; empty if it gives records


def lookalike(either_way="", suffix=""):
    def register(make):
        LOOKALIKES[make.__name__] = Lookalike(make, either_way, suffix)
        return make

    return register


def at(seconds, pattern="%Y-%m-%dT%H:%M:%SZ"):
    return datetime.fromtimestamp(seconds, UTC).strftime(pattern)


class Plant(Random):
    def __init__(self, seed, rounds):
        super().__init__(seed)
        self.count, self.series, self._levels = rounds, defaultdict(list), {}

    def rounds(self, names=("",), step=300, stagger=0, jitter=0):
        """Each report's sensor, time and round, in order of time."""
        reports = [
            (name, T + step * n + stagger * place + self.randint(0, jitter), n)
            for n in range(self.count)
            for place, name in enumerate(names)
        ]
        for name, time, n in sorted(reports, key=lambda report: report[1]):
            self.name, self.time = name, time
            yield name, time, n

    def __call__(self, field, level=20.0, digits=2, time=None):
        """A measurement of the sensor in hand."""
        own = self._levels.setdefault((self.name, field), level * self.uniform(0.7, 1.3))
        value = own * (1 + 0.03 * math.sin(self.time / 4000) + self.gauss(0, 0.01))
        return self.put(field, round(value, digits or None), time)

    def put(self, field, value, time=None):
        self.series[self.name, field].append((time or self.time, float(value)))
        return value

    def uuid(self):
        return str(uuid.UUID(int=self.getrandbits(128), version=4))

    def misread(self, rows, either_way):
        """The series that were read and should not be, and those that are lacking."""
        read = defaultdict(list)
        for key, time, cells in rows:
            for field, value in cells:
                if not re.fullmatch(either_way, field):
                    read[key, field].append((time, value))

        def beyond(one, other):
            known = Counter(tuple(sorted(each)) for each in other.values())
            return [name for name, each in one.items() if not known[tuple(sorted(each))]]

        return beyond(read, self.series), beyond(self.series, read)


def as_text(lookalike, made):
    return "\n".join(made if lookalike.suffix else map(json.dumps, made)) + "\n"

"""A shard's keys as `oddwatch inspect` gives them: what the detector knows, and their mutes."""

from typing import Any

import numpy as np

from oddwatch.consumers.detect.shard import Shard
from oddwatch.operators.events import iso_time
from oddwatch.operators.matching import Matcher, matches_field
from oddwatch.operators.rules import Rulebook, muted_for
from oddwatch.steering.mutes import describe


class Inspector:
    def __init__(self, shard: Shard) -> None:
        self.detector = shard.detector
        self._mutes = shard.steering.mutes.in_force()
        self._matcher = Matcher((mute.key, "*") for mute in self._mutes)
        self._book = Rulebook(shard.detector.settings)

    def keys(self) -> list[str]:
        return self.detector.keys()

    def inspect(self, key: str, *, brief: bool = False) -> dict[str, Any]:
        """`Detector.inspect`, with `mutes`."""
        fields = [None, *self.detector.fields(key), *self.detector.state_fields(key)]
        mutes = [
            describe(mute)
            for mute in map(self._mutes.__getitem__, self._matcher.find(key, None))
            if any(matches_field(field, mute.field) for field in fields)
        ]
        mutes += self._scheduled(key, fields) if self._book.settings.mutes else []
        return self.detector.inspect(key, brief=brief) | {"mutes": mutes}

    def _scheduled(self, key: str, fields: list[str | None]) -> list[dict[str, Any]]:
        """They go by the readings' times, so these are the ones at the key's last reading."""
        book, time, found = self._book, self.detector.last_time(key), []
        for field in fields:
            index = book.find(key, field)
            rule = book.rules[index]
            offset = book.utc_offsets(np.array([time]))[rule["zone"], 0]
            if seconds := muted_for(rule, book.mutes, time, offset):
                until, why = iso_time(time + seconds), "by the settings"
                found.append({"key": key, "field": field or "*", "until": until, "why": why})
                if field is None:
                    break
        return found

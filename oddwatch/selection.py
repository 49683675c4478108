"""Which events a command is asked for: by key, kind and time."""

import math
import re
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from oddwatch.consumers.errors import SettingsError
from oddwatch.operators.matching import matches
from oddwatch.operators.settings import seconds

# The detector has this list too, but takes seconds to import.
KINDS = ("value", "transition", "stuck", "silent", "drift", "limit", "trend")


@dataclass(frozen=True)
class Filter:
    match: str = "*"
    kinds: frozenset[str] = frozenset()  # empty means all
    since: float = -math.inf  # epoch seconds, included
    until: float = math.inf  # not included

    @classmethod
    def from_flags(
        cls, match: str, since: str | None, until: str | None, kinds: Sequence[str] = ()
    ) -> "Filter":
        for kind in kinds:
            if kind not in KINDS:
                raise SettingsError(f"--kind takes {', '.join(KINDS)}, and not {kind!r}.")
        now = time.time()
        start = -math.inf if since is None else _moment("--since", since, now)
        end = math.inf if until is None else _moment("--until", until, now)
        if end <= start:
            raise SettingsError(f"--until {until} is not after --since {since}.")
        return cls(match, frozenset(kinds), start, end)

    def takes_key(self, key: str) -> bool:
        return matches(key, self.match)

    def takes(self, keys: Iterable[str], kinds: Iterable[str], when: float) -> bool:
        """Whether any of the keys is wanted, and any of the kinds, at this time."""
        return (
            self.since <= when < self.until
            and not (self.kinds and self.kinds.isdisjoint(kinds))
            and any(map(self.takes_key, keys))
        )


def epoch_seconds(iso: str) -> float:
    """A time with no offset is in UTC, as all that oddwatch prints is."""
    moment = datetime.fromisoformat(iso)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _moment(flag: str, text: str, now: float) -> float:
    try:
        if re.fullmatch(r"\d{9,10}(\.\d+)?", text):
            return float(text)
        return now - seconds(text) if text.endswith(tuple("smhdw")) else epoch_seconds(text)
    except ValueError:
        raise SettingsError(
            f"{flag} takes a time such as 2026-01-31T22:00, or how long ago, such as 90m or 7d, "
            f"and not {text!r}."
        ) from None

"""Which of many patterns choose a series, without trying each."""

import re
from collections import defaultdict
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache

_WILDCARD = re.compile(r"[*?\[]")


def matches(name: str, pattern: str) -> bool:
    """As in a shell, except that a name such as `tank[1]` also matches itself."""
    return name == pattern or fnmatchcase(name, pattern)


def matches_field(field: str | None, pattern: str) -> bool:
    """None is the key as a whole, which only a choice of all its fields includes."""
    if field is None or pattern == "*":
        return pattern == "*"
    return matches(field, pattern)


def _prefix(pattern: str) -> str:
    return _WILDCARD.split(pattern, maxsplit=1)[0]


class Matcher:
    """Pairs of patterns, for a key and a field. They are filed by how the key must begin."""

    def __init__(self, pairs: Iterable[tuple[str, str]]) -> None:
        self._by_key: dict[str, list[tuple[int, str]]] = defaultdict(list)
        self._by_prefix: dict[str, list[str]] = defaultdict(list)
        self._lengths: set[int] = set()
        # A key's fields are asked about in a row, and most keys have the same fields.
        self._of_key = lru_cache(maxsize=1)(self._match_key)
        self._of_field = lru_cache(maxsize=4096)(self._match_field)
        for place, (key, field) in enumerate(pairs):
            self.add(key, field, place)

    def add(self, key: str, field: str, place: int = 0) -> None:
        if key not in self._by_key:
            self._by_prefix[prefix := _prefix(key)].append(key)
            self._lengths.add(len(prefix))
        self._by_key[key].append((place, field))
        self._forget()

    def remove(self, key: str, field: str, place: int = 0) -> None:
        self._by_key[key].remove((place, field))
        if not self._by_key[key]:
            del self._by_key[key]
            self._by_prefix[prefix := _prefix(key)].remove(key)
            if not self._by_prefix[prefix]:
                del self._by_prefix[prefix]
        self._forget()

    def find(self, key: str, field: str | None) -> tuple[int, ...]:
        """The places of the pairs that match, in order."""
        return self._of_field(self._of_key(key), field) if self._by_key else ()

    def _forget(self) -> None:
        self._of_key.cache_clear()
        self._of_field.cache_clear()

    def _match_key(self, key: str) -> tuple[str, ...]:
        prefixes = (key[:length] for length in self._lengths if length <= len(key))
        filed = (each for prefix in prefixes for each in self._by_prefix.get(prefix, ()))
        return tuple(pattern for pattern in filed if matches(key, pattern))

    def _match_field(self, keys: tuple[str, ...], field: str | None) -> tuple[int, ...]:
        pairs = (pair for key in keys for pair in self._by_key[key])
        return tuple(sorted(place for place, pattern in pairs if matches_field(field, pattern)))

"""The conditions of `active_when`, such as `rpm > 100 and state != IDLE`. Nothing in one is run."""

import operator
import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

MAX_COMPARISONS = 32

_OPERATORS = {
    ">=": operator.ge,
    "<=": operator.le,
    "!=": operator.ne,
    "==": operator.eq,
    "=": operator.eq,
    ">": operator.gt,
    "<": operator.lt,
}
_TOKEN = re.compile(r"""\s*(?:(>=|<=|!=|==|=|>|<)|"([^"]+)"|'([^']+)'|([^\s<>=!"'()&|]+))""")
_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?", re.ASCII)
_TRUTHS = {"true": 1.0, "false": 0.0}


class Comparison(NamedTuple):
    field: str
    sign: str
    value: float | str  # text is compared without regard to case

    def of_numbers(self, values: NDArray[np.float64]) -> NDArray[np.bool_]:
        if isinstance(self.value, str):
            return np.full(len(values), self.sign == "!=")
        return _OPERATORS[self.sign](values, self.value)

    def of_text(self, text: str) -> bool:
        if isinstance(self.value, str):
            return _OPERATORS[self.sign](text.casefold(), self.value)
        return self.sign == "!="


class Condition(NamedTuple):
    text: str
    comparisons: tuple[Comparison, ...]
    choices: tuple[int, ...]  # any must hold. Each has a bit for the comparisons that all must.

    @property
    def fields(self) -> frozenset[str]:
        return frozenset(each.field for each in self.comparisons)

    def holds(self, failing: int) -> bool:
        """`failing` has a bit for each comparison that does not hold."""
        return any(not choice & failing for choice in self.choices)


@lru_cache(maxsize=1024)
def parse(text: str) -> Condition:
    """Comparisons joined by `and`, which binds first, and `or`. Raises ValueError."""
    tokens, at = [], 0
    while found := _TOKEN.match(text, at):
        tokens.append(found.groups())
        at = found.end()
    if text[at:].strip() or len(tokens) % 4 != 3:
        raise _malformed(text)
    if len(tokens) > 4 * MAX_COMPARISONS:
        raise ValueError(f"a condition takes {MAX_COMPARISONS} comparisons at most")
    comparisons: list[Comparison] = []
    choices = [0]
    for first in range(0, len(tokens), 4):
        (_, *name), (sign, *_), (_, *value) = tokens[first : first + 3]
        joint = (tokens[first - 1][-1] or "").lower() if first else "and"
        if not (any(name) and sign and any(value) and joint in ("and", "or")):
            raise _malformed(text)
        if joint == "or":
            choices.append(0)
        choices[-1] |= 1 << len(comparisons)
        comparisons.append(_comparison(next(filter(None, name)), sign, next(filter(None, value))))
    return Condition(text, tuple(comparisons), tuple(choices))


def _comparison(field: str, sign: str, value: str) -> Comparison:
    if _NUMBER.fullmatch(value):
        return Comparison(field, sign, float(value))
    if sign not in ("=", "==", "!="):
        raise ValueError(f"{sign} compares numbers, and {value!r} is not one")
    return Comparison(field, sign, _TRUTHS.get(value.casefold(), value.casefold()))


def _malformed(text: str) -> ValueError:
    return ValueError(
        f'{text!r} is not a condition such as "rpm > 100" or "state = RUNNING". '
        "Join several with `and` or `or`, and quote a name that has spaces"
    )

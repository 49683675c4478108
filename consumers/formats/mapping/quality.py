"""Flags that say whether the values beside them can be trusted."""

import re
from typing import Any

import numpy as np

from oddwatch.consumers.formats.cells import convert_each, number
from oddwatch.consumers.formats.mapping.choices import Choice
from oddwatch.consumers.formats.table import Column, Indexes

OPC_GOOD = range(192, 220)  # of OPC DA, with any substatus and limit bits
GOOD = re.compile(r"good|ok$|valid$|true$|gut$|bon(ne)?$|buen[oa]$|buon[oa]$|bo[ma]$", re.I)
BAD = re.compile(
    r"bad|uncertain|invalid|false$|stale|questionable|suspect|not.?(ok|good|valid)|nok$|error|fail"
    r"|fault|schlecht|ung.{1,2}ltig|mauvais|mal[oa]$",
    re.I,
)


def bad_rows(column: Column, choice: Choice) -> Indexes:
    """A word that is not known to be bad is taken as good, so that no value is lost to doubt."""

    def is_bad(cell: Any) -> float:
        if type(cell) is bool:
            return cell != bool(choice.good)
        if np.isnan(code := number(cell)):
            return type(cell) is str and BAD.match(cell) is not None
        return code != choice.good and not OPC_GOOD.start <= code < OPC_GOOD.stop

    cells = column.cells.tolist() if isinstance(column.cells, np.ndarray) else column.cells
    return column.rows[convert_each(Column.of("", column.rows, cells), is_bad) > 0]


def covers(choice: Choice, name: str) -> bool:
    return not choice.covers or name == choice.covers or name.startswith(f"{choice.covers}.")

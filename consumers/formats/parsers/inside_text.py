"""Readings inside text: JSON, as it is or in base64, a decimal comma, or a number with its unit."""

import re
from base64 import b64decode
from contextlib import suppress
from typing import Any

from oddwatch.consumers.formats.parsers.json_values import parse_one

# Three digits after a comma may be thousands, which `worth_opening` rules out.
QUANTITY = re.compile(
    r"(?P<currency>[$€£]?)(?P<number>[-+]?[0-9]{1,20}(?:[.,][0-9]{1,20})?)"
    r"(?P<unit> ?[^\d\s.,:/+@-][^\d.,:]{0,7}[23]?)?"
)
_ENCODED = ("eyJ", "W3si", "ewo", "ew0K", "eyA")  # how an object or a list of them starts


def opened(cell: Any) -> Any:
    """Other cells stay as they are. A unit becomes a name, so that kB and MB are never mixed."""
    if type(cell) is not str:
        return cell
    if found := QUANTITY.fullmatch(cell):
        number = float(found["number"].replace(",", "."))
        unit = found["currency"] + (found["unit"] or "").strip()
        return {unit: number} if unit else number
    value = None
    if cell.startswith(_ENCODED):
        with suppress(ValueError):
            value = parse_one(b64decode(cell))
    elif cell.lstrip().startswith(("{", "[")):
        value = parse_one(cell)
    return value if type(value) in (dict, list) else cell

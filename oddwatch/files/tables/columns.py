"""What CSV and Parquet share: checking the names, and Arrow's arrays as cells."""

from collections import Counter
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddwatch.consumers.formats.mapping.choices import Role
from oddwatch.consumers.formats.mapping.dates import day_part
from oddwatch.consumers.formats.mapping.reading_rules import Rules
from oddwatch.consumers.formats.settings import ORIGIN_KEY
from oddwatch.consumers.formats.size_limits import MAX_NAME_CHARACTERS
from oddwatch.consumers.formats.table import Cells, quote
from oddwatch.files.source import FileError
from oddwatch.files.tables import notation

UNNAMED = "(unnamed)"  # a data frame's index, which counts only if it holds dates


def check_names(names: list[str], rules: Rules) -> None:
    for name, count in Counter(filter(None, names)).items():
        if rules.use(name).role is Role.IGNORED:
            continue
        if count > 1:
            remedy = "Rename or `ignore` them" if rules.use(name).role is Role.FIELD else "Keep one"
            raise FileError(f"{count} columns are named {quote(name)}. {remedy}.")
        if len(name) > MAX_NAME_CHARACTERS:
            raise FileError(f"The column {quote(name)} has over {MAX_NAME_CHARACTERS} characters.")
    settings, uses = rules.settings, set(map(rules.usual, names))
    wanted = [("key", name) for name in settings.key if name != ORIGIN_KEY]
    wanted += [("time", settings.time)] if settings.time else []
    for setting, name in wanted:
        if rules.usual(name) not in uses:
            raise FileError(
                f"The setting `{setting}` names {name!r}, but the columns are {quote(names)}."
            )


def join_clocks(named: dict[str, pa.Array], rules: Rules) -> dict[str, pa.Array]:
    """Loggers keep the date and the time of day apart."""
    for name in list(named):
        if name in named and (clock := rules.use(name).choice.clock) in named:
            parts = [pc.cast(each, pa.string()) for each in (named[name], named.pop(clock))]
            named[name] = pc.binary_join_element_wise(*parts, " ")
    return named


def as_times(name: str, array: pa.Array, rules: Rules) -> Cells:
    """A column of text as cells that the rules read quickly, once its spelling is known."""
    settings, pattern = rules.settings, rules.settings.time_format
    if name not in rules.mapping.choices:
        return as_texts(array)
    if day_format := day_part(pattern) if pattern else rules.use(name).choice.day_format:
        array = notation.iso_times(array, day_format)
    if (day_format or not pattern) and not array.null_count:
        kinds = [pa.float64(), pa.timestamp("us", "UTC")]
        kinds += [pa.timestamp("us")] * (settings.time_zone == "UTC")
        for kind in kinds:
            if (times := try_cast(array, kind)) is not None:
                return as_numpy(times)
    return as_texts(array)


def try_cast(array: pa.Array, kind: pa.DataType) -> pa.Array | None:
    with suppress(pa.ArrowInvalid):
        array[:16].cast(kind)  # a failing cast is slow, so let it fail small
        return array.cast(kind)
    return None


def as_texts(array: pa.Array) -> list[str]:
    """Equal cells share one string, which is quicker to make and to look up."""
    encoded = array.dictionary_encode(null_encoding="encode")
    distinct = np.array([text or "" for text in encoded.dictionary.to_pylist()], object)
    return distinct[as_numpy(encoded.indices)].tolist()


def as_numpy(array: pa.Array) -> np.ndarray:
    return array.to_numpy(zero_copy_only=False)

"""What CSV and Parquet share: checking the names, finding the time, and Arrow's arrays as cells."""

import re
from collections import Counter
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddwatch.consumers.formats.limits import MAX_NAME_CHARACTERS
from oddwatch.consumers.formats.mapping.names import Role
from oddwatch.consumers.formats.mapping.rules import Rules
from oddwatch.consumers.formats.settings import ORIGIN_KEY, ReadingSettings
from oddwatch.consumers.formats.table import Cells, quote
from oddwatch.files import spellings
from oddwatch.files.source import FileError, Source

_CLOCK = r"^\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([AaPp][Mm])?$"
DATE = (
    r"^([A-Z][a-z]{2,8},? )?(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d|\d{4})"
    r"|\d\d?[- ][A-Za-z]{3,9}[- ]\d{2,4}|[A-Za-z]{3,9} \d\d?,? \d{4})($|,?[ T]\d\d?:)"
)
_SECONDS = re.compile(r"[(\[](s|sec|seconds|utc|gmt|unix|epoch)[)\]]", re.IGNORECASE)
_SAMPLE = 200


def check_names(names: list[str], rules: Rules) -> None:
    for name, count in Counter(filter(None, names)).items():
        if rules.use(name).role is Role.IGNORED:
            continue
        if count > 1:
            remedy = "Rename or `ignore` them" if rules.use(name).role is Role.FIELD else "Keep one"
            raise FileError(f"{count} columns are named {quote(name)}. {remedy}.")
        if len(name) > MAX_NAME_CHARACTERS:
            raise FileError(f"The column {quote(name)} has over {MAX_NAME_CHARACTERS} characters.")
    settings, uses = rules.settings, set(map(rules.use, names))
    wanted = [("key", name) for name in settings.key if name != ORIGIN_KEY]
    wanted += [("time", settings.time)] if settings.time else []
    for setting, name in wanted:
        if rules.use(name) not in uses:
            raise FileError(
                f"The setting `{setting}` names {name!r}, but the columns are {quote(names)}."
            )


class Dates:
    """Where a file keeps its times and how it spells them, as its first rows tell."""

    def __init__(self) -> None:
        self._columns: list[str] | None = None  # of the time, or of the date and the time of day
        self._spelling_known = False
        self._day_format: str | None = None

    def name_the_time(
        self, named: dict[str, pa.Array], rules: Rules, source: Source
    ) -> dict[str, pa.Array]:
        """The columns, with the times under a name that the rules know."""
        if self._columns is None:
            self._columns = _time_columns(named, rules)
            if any(rules.use(name).role is not Role.TIME for name in self._columns):
                shown = " and ".join(map(quote, self._columns))
                source.notes["time"] = f"Took the time from {shown}."
        if not self._columns:
            return named
        times = named[self._columns[0]]
        if len(self._columns) == 2:
            parts = [pc.cast(named[name], pa.string()) for name in self._columns]
            times = pc.binary_join_element_wise(*parts, " ")
        others = {name: array for name, array in named.items() if name not in self._columns}
        return others | {rules.time_name: times}

    def read(self, array: pa.Array, settings: ReadingSettings) -> Cells:
        """A column of text as cells that the rules can read."""
        if not self._spelling_known and len(filled := array.drop_null()):
            self._spelling_known = True
            self._day_format = spellings.find_day_format(filled, settings)
        if self._day_format:
            array = spellings.iso_times(array, self._day_format)
        if (self._day_format or not settings.time_format) and not array.null_count:
            kinds = [pa.float64(), pa.timestamp("us", "UTC")]
            kinds += [pa.timestamp("us")] * (settings.time_zone == "UTC")
            for kind in kinds:
                if (times := try_cast(array, kind)) is not None:
                    return as_numpy(times)
        return as_texts(array)


def _time_columns(named: dict[str, pa.Array], rules: Rules) -> list[str]:
    """Exports call it `Date/Time`, `Zeit` or nothing, and loggers keep the date apart."""
    uses = {name: rules.use(name) for name in named}
    usual = sorted((n for n in named if uses[n].role is Role.TIME), key=lambda n: uses[n].rank)
    if usual and not _mostly(named[usual[0]], _CLOCK):
        return []
    free = [name for name in named if uses[name].role is not Role.KEY]
    dates = [name for name in free if _mostly(named[name], DATE)][:1]
    if not dates and not usual:
        return [name for name in free if rules.use(_SECONDS.sub("", name)).role is Role.TIME][:1]
    if not dates or _mostly(named[dates[0]], ":"):
        return dates
    return dates + (usual or [name for name in free if _mostly(named[name], _CLOCK)])[:1]


def _mostly(array: pa.Array, pattern: str) -> bool:
    if not (pa.types.is_string(array.type) or pa.types.is_temporal(array.type)):
        return False
    cells = array[:_SAMPLE].drop_null()[:9].cast(pa.string()).to_pylist()
    return 2 * sum(re.search(pattern, cell) is not None for cell in cells) > len(cells)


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

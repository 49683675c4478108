"""InfluxDB's annotated CSV, in which the query adds columns of its own."""

import pyarrow as pa
import pyarrow.compute as pc

from oddwatch.consumers.formats.mapping.names import SERIES, Names

_OF_THE_QUERY = ("result", "table", "_start", "_stop")
_OF_A_POINT = ("_time", "_value", "_field", "_measurement", "")


def is_annotated(names: list[str]) -> bool:
    return {"result", "table", "_time"} <= set(names)


def is_data(named: dict[str, pa.Array]) -> pa.Array:
    """Annotations and the header come again before each table of another schema."""
    return pc.fill_null(pc.match_substring_regex(named["table"], r"^\d+$"), False)


def as_points(named: dict[str, pa.Array], names: Names) -> dict[str, pa.Array]:
    """With the key that line protocol gives, unless the fields were pivoted in among the tags."""
    named = {name: array for name, array in named.items() if name not in _OF_THE_QUERY}
    if names.settings.key or not {"_field", "_measurement"} <= named.keys():
        return named
    tags = [
        pc.binary_join_element_wise(f",{name}=", named[name], "")
        for name in sorted(named.keys() - set(_OF_A_POINT))
    ]
    series = pc.binary_join_element_wise(named["_measurement"], *tags, "", null_handling="replace")
    return {name: named[name] for name in _OF_A_POINT[:3] if name in named} | {SERIES: series}

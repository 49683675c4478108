"""Names of settings that do not exist, and the ones that were probably meant."""

import difflib
from collections.abc import Iterable, Mapping
from typing import Any

from msgspec import inspect

LISTS = (inspect.VarTupleType, inspect.ListType)


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence to follow an error, or nothing."""
    close = difflib.get_close_matches(name.lower(), list(known), n=1)
    return f" Did you mean {close[0]}?" if close else ""


def bare(kind: inspect.Type) -> Any:
    """The type without its description, and without the None that stands for "not set"."""
    if isinstance(kind, inspect.Metadata):
        return bare(kind.type)
    if isinstance(kind, inspect.UnionType):
        return bare(next(t for t in kind.types if not isinstance(t, inspect.NoneType)))
    return kind


def kinds_of(group: Any) -> dict[str, Any]:
    """The bare type of each field of a Struct."""
    return {field.encode_name: bare(field.type) for field in bare(inspect.type_info(group)).fields}


def check_names(table: Mapping[str, Any], kinds: Mapping[str, Any], path: str = "") -> None:
    """Raises ValueError at the first unknown name, here or in a table inside."""
    for name, value in table.items():
        if name not in kinds:
            place = f" in {path.removesuffix('.')}" if path else ""
            raise ValueError(f"there is no setting {name!r}{place}.{suggestion(str(name), kinds)}")
        _check_inside(value, kinds[name], path + name)


def _check_inside(value: Any, kind: Any, path: str) -> None:
    if isinstance(kind, inspect.StructType) and isinstance(value, dict):
        check_names(value, kinds_of(kind.cls), f"{path}.")
    elif isinstance(kind, LISTS) and isinstance(value, list | tuple):
        for index, item in enumerate(value):
            _check_inside(item, bare(kind.item_type), f"{path}[{index}]")
    elif isinstance(kind, inspect.DictType) and isinstance(value, dict):
        for name, item in value.items():
            _check_inside(item, bare(kind.value_type), f"{path}.{name}")

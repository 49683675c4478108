"""Rewrites the tables of docs/settings.md from the code: `python -m tests.settings_page`."""

import json
from pathlib import Path

import msgspec
from msgspec import inspect

from oddwatch.consumers.settings import RESERVED_PROPERTIES
from oddwatch.operators.spelling import LISTS, bare
from oddwatch.settings import GROUPS

PAGE = Path(__file__).parents[1] / "docs" / "settings.md"
MARK = "<!-- The rest is written by `python -m tests.settings_page`. -->\n"

_NOUNS = {
    inspect.StrType: "text",
    inspect.IntType: "whole number",
    inspect.FloatType: "number",
    inspect.BoolType: "true or false",
    inspect.DictType: "table",
    inspect.StructType: "table",
    inspect.AnyType: "see meaning",
}
_BOUNDS = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}


def render():
    parts = [PAGE.read_text(encoding="utf-8").partition(MARK)[0] + MARK]
    for group in GROUPS:
        fields = inspect.type_info(group).fields
        parts.append(f"## {group.__name__.removesuffix('Settings')}\n\n{_table(fields)}")
        parts += filter(None, (_inner_table(field, fields) for field in fields))
    reserved = _rows(
        ("Property", "Why"), [(f"`{n}`", why) for n, why in RESERVED_PROPERTIES.items()]
    )
    parts.append(f"## Kafka properties that are refused\n\n{reserved}")
    return "\n".join(parts)


def _inner_table(field, outer):
    """A field of an inner table that has no description repeats the outer one of its name."""
    kind, heading = bare(field.type), f"[{field.name}]"
    if isinstance(kind, LISTS):
        kind, heading = bare(kind.item_type), f"[[{field.name}]]"
    elif isinstance(kind, inspect.DictType):
        kind, heading = bare(kind.value_type), f"[{field.name}.NAME]"
    if not isinstance(kind, inspect.StructType):
        return None
    return f"### `{heading}`\n\n{_table(kind.fields, {each.name for each in outer})}"


def _table(fields, inherited=()):
    rows = []
    for field in fields:
        meaning = _description(field.type) or (field.name in inherited and "As above.")
        assert meaning, f"The setting {field.name} needs a description."
        rows.append((f"`{field.name}`", _values(field.type), _default(field), meaning))
    return _rows(("Setting", "Values", "Default", "Meaning"), rows)


def _rows(header, rows):
    cells = [header, ["---"] * len(header), *rows]
    return "".join("| " + " | ".join(c.replace("|", r"\|") for c in row) + " |\n" for row in cells)


def _description(kind):
    return (getattr(kind, "extra_json_schema", None) or {}).get("description")


def _values(kind):
    if isinstance(kind, inspect.Metadata):
        return _values(kind.type)
    if isinstance(kind, inspect.UnionType):
        return " or ".join(_values(t) for t in kind.types if not isinstance(t, inspect.NoneType))
    if isinstance(kind, inspect.LiteralType):
        return ", ".join(f"`{value}`" for value in kind.values)
    if isinstance(kind, LISTS):
        return f"list: {_values(kind.item_type)}"
    bounds = [
        f"{sign} {limit:,.10g}"
        for name, sign in _BOUNDS.items()
        if (limit := getattr(kind, name, None)) is not None
    ]
    return f"{_NOUNS[type(kind)]} {', '.join(bounds)}".strip()


def _default(field):
    if field.required:
        return "required"
    value = field.default_factory() if field.default is msgspec.NODEFAULT else field.default
    return "" if value in (None, (), {}) else f"`{json.dumps(msgspec.to_builtins(value))}`"


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")

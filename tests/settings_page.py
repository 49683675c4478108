"""Rewrites the lists of docs/settings.md from the code: `python -m tests.settings_page`."""

import json
import textwrap
from pathlib import Path

import msgspec
from msgspec import inspect

from oddwatch.consumers.settings import RESERVED_PROPERTIES
from oddwatch.operators.spelling import LISTS, bare
from oddwatch.settings import GROUPS

PAGE = Path(__file__).parents[1] / "docs" / "settings.md"
MARK = "<!-- The rest is written by `python -m tests.settings_page`. -->\n"

_BOUNDS = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}


def render():
    parts = [PAGE.read_text(encoding="utf-8").partition(MARK)[0] + MARK]
    for group in GROUPS:
        fields = inspect.type_info(group).fields
        parts.append(f"## {group.__name__.removesuffix('Settings')}\n\n{_list(fields)}")
        parts += filter(None, (_inner_table(field, fields) for field in fields))
    why = "These would break a guarantee, and the error says how"
    parts.append(f"## Kafka properties that are refused\n\n{_sentence(why, RESERVED_PROPERTIES)}")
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
    names = {each.name for each in outer}
    repeated = [
        each.name
        for each in kind.fields
        if each.name in names and (_description(each.type) or "As the").startswith("As the")
    ]
    own = _list([each for each in kind.fields if each.name not in repeated])
    return f"### `{heading}`\n\n{own}" + (
        f"\n{_sentence('Also, as above', repeated)}" * bool(repeated)
    )


def _list(fields):
    lines = []
    for field in fields:
        meaning = _description(field.type)
        assert meaning, f"{field.name} needs a description."
        values = _values(field.type)
        lines.append(f"- `{field.name}{_default(field)}`{values and f' ({values})'}: {meaning}\n")
    return "".join(lines)


def _sentence(opening, names):
    return textwrap.fill(f"{opening}: {', '.join(f'`{name}`' for name in names)}.", 100) + "\n"


def _description(kind):
    return (getattr(kind, "extra_json_schema", None) or {}).get("description")


def _values(kind):
    """Only what the default and the meaning do not show."""
    if isinstance(kind, inspect.Metadata):
        return _values(kind.type)
    if isinstance(kind, inspect.UnionType):
        return " or ".join(filter(None, map(_values, kind.types)))
    if isinstance(kind, inspect.LiteralType):
        return "/".join(f"`{value}`" for value in kind.values)
    if isinstance(kind, LISTS):
        return ": ".join(filter(None, ["list", _values(kind.item_type)]))
    if isinstance(kind, inspect.BoolType):
        return "`true`/`false`"
    limits = [(sign, getattr(kind, name, None)) for name, sign in _BOUNDS.items()]
    return ", ".join(f"{sign}{limit:,.10g}" for sign, limit in limits if limit is not None)


def _default(field):
    if field.required:
        return ""
    value = field.default_factory() if field.default is msgspec.NODEFAULT else field.default
    return "" if value in (None, (), {}, "") else f" = {json.dumps(msgspec.to_builtins(value))}"


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")

"""JSON Lines or line protocol as tables: each line is read just as a record would be."""

import re
from collections.abc import Iterator
from itertools import chain

from oddwatch.consumers.formats.mapping.rules import Rules
from oddwatch.consumers.formats.parsers.json_values import parse_one
from oddwatch.consumers.formats.parsers.payloads import Parser
from oddwatch.consumers.formats.table import Table, Unreadable
from oddwatch.files.source import FileError, Source


def is_json(source: Source, text: str) -> bool:
    named = source.name.suffix.lower() in (".jsonl", ".ndjson", ".json")
    return named or re.match(r"\s*(\[\s*)?\{", text) is not None


class LineRows:
    has_keys = has_times = False  # no header promises them, so each line may do without

    def __init__(self, source: Source, first: str, rest: Iterator[str], rules: Rules) -> None:
        line = first.lstrip().partition("\n")[0]
        if re.match(r"\[|\{\s*$", line) and isinstance(parse_one(line), Unreadable):
            raise FileError(
                "This is one JSON document, not JSON Lines with an object on each line. "
                "For an array, `jq -c '.[]'` converts it."
            )
        self._rules = rules
        self._pieces = chain([first], rest)

    def __iter__(self) -> Iterator[Table]:
        parser = Parser(self._rules)
        for piece in self._pieces:
            yield parser.table(list(filter(bytes.strip, piece.encode().split(b"\n"))))

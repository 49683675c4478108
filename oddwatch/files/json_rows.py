"""JSON Lines as tables: each line is read just as a record would be."""

import re
from collections.abc import Iterator
from itertools import chain

from consumers.formats import json_records
from consumers.formats.rules import Rules
from consumers.formats.table import Table
from oddwatch.files.source import FileError, Source


def is_json(source: Source, text: str) -> bool:
    named = source.name.suffix.lower() in (".jsonl", ".ndjson", ".json")
    return named or re.match(r"\s*(\[\s*)?\{", text) is not None


class JsonRows:
    has_keys = has_times = False  # no header promises them, so each line may do without

    def __init__(self, source: Source, first: str, rest: Iterator[str], rules: Rules) -> None:
        if re.match(r"\s*(\[|\{\s*\n)", first):
            raise FileError(
                "This is one JSON document, not JSON Lines with an object on each line. "
                "For an array, `jq -c '.[]'` converts it."
            )
        self.rules = rules
        self._pieces = chain([first], rest)

    def __iter__(self) -> Iterator[Table]:
        for piece in self._pieces:
            yield json_records.parse(list(filter(bytes.strip, piece.encode().split(b"\n"))))

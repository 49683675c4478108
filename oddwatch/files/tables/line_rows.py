"""JSON, line protocol or Protobuf as tables: each line or item is read as a record would be."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain

from oddwatch.consumers.formats.mapping.choices import Mapping
from oddwatch.consumers.formats.mapping.reading_rules import Rules
from oddwatch.consumers.formats.parsers.json_values import parse_one
from oddwatch.consumers.formats.parsers.payloads import Parser
from oddwatch.consumers.formats.size_limits import MAX_RECORD_BYTES
from oddwatch.consumers.formats.standards import senml
from oddwatch.consumers.formats.table import Table, Unreadable
from oddwatch.files.source import FileError, Source

_BETWEEN_OBJECTS = re.compile(r"[\s,\[\]]*")


def is_json(source: Source, text: str) -> bool:
    named = source.name.suffix.lower() in (".jsonl", ".ndjson", ".json")
    return named or re.match(r"[\s\[]*\{", text) is not None


def records_of(first: str, rest: Iterator[str]) -> Iterator[list[bytes]]:
    """Lines, or the objects of a document that is not laid out in lines."""
    line, pieces = first.lstrip().partition("\n")[0], chain([first], rest)
    is_open = re.match(r"\[|\{\s*$|\{.*[,\[{]\s*$", line[:1] + line[1:][-80:])
    if is_open and (len(line) > MAX_RECORD_BYTES or isinstance(parse_one(line), Unreadable)):
        return _objects(pieces)
    return (list(filter(bytes.strip, piece.encode().split(b"\n"))) for piece in pieces)


class RecordRows:
    has_keys = has_times = False  # no header promises them, so each record may do without

    def __init__(self, batches: Iterable[list[bytes]], rules: Rules) -> None:
        self.rules = rules
        self._batches = batches
        self._parser = Parser(rules.settings)

    def __iter__(self) -> Iterator[Table]:
        for records in self._batches:
            self._records = records
            yield self.again(self.rules.mapping)

    def again(self, mapping: Mapping) -> Table:
        """The records in hand, with this mapping's lists opened."""
        return self._parser.table(self._records, mapping)


def _objects(pieces: Iterator[str]) -> Iterator[list[bytes]]:
    scan, text, count = json.JSONDecoder().raw_decode, "", 0
    pack: list[bytes] = []  # of SenML, whose records rest on those before them
    for piece in pieces:
        text, at = text + piece, 0
        found: list[bytes] = []
        while (at := _BETWEEN_OBJECTS.match(text, at).end()) < len(text):  # type: ignore[union-attr]
            if text[at] != "{":
                raise FileError(f"Item {count + 1:,} of the JSON array is not an object.")
            try:
                value, end = scan(text, at)
            except (ValueError, RecursionError):
                break  # the next piece may end it
            is_packed = pack or (not count and senml.has_bases(value))
            (pack if is_packed else found).append(text[at:end].encode())
            at, count = end, count + 1
        yield found
        if len(text := text[at:]) + sum(map(len, pack)) > MAX_RECORD_BYTES:
            break
    if text or sum(map(len, pack)) > MAX_RECORD_BYTES:
        raise FileError(
            f"Object {count + 1:,} is not valid JSON, or is over {MAX_RECORD_BYTES >> 20} MiB."
        )
    if pack:
        yield [b"[" + b",".join(pack) + b"]"]

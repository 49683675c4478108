"""An input file: its names, and its text in pieces of whole lines."""

import gzip
import io
import os
import sys
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from consumers.errors import Failure, SettingsError
from consumers.formats.limits import MAX_RECORD_BYTES

PIECE_CHARACTERS = 1 << 20

_NOT_TEXT = {
    b"PK\3\4": "a workbook or a zip archive",
    b"\xd0\xcf\x11\xe0": "a workbook",
    b"PAR1": "a Parquet file",
}


class FileError(Failure):
    """A file cannot be read, or can be read in two ways."""


@dataclass
class Source:
    path: Path | None  # None is standard input
    name: Path  # unique among the files of one command, and without .gz
    bytes_read: int = 0
    notes: dict[str, str] = field(default_factory=dict)  # for the user, one for each subject

    def __str__(self) -> str:
        return "standard input" if self.path is None else str(self.path)

    @property
    def key(self) -> str:
        """The key of rows that name none."""
        return os.fsencode(self.name.with_suffix("").as_posix()).decode(errors="backslashreplace")

    def pieces(self, encoding: str) -> Iterator[str]:
        """Each piece ends with a newline."""
        try:
            with ExitStack() as stack:
                raw: Any = stack.enter_context(self.path.open("rb")) if self.path else None
                text = _as_text(raw or sys.stdin.buffer, encoding)
                stack.callback(text.detach)
                while piece := text.read(PIECE_CHARACTERS):
                    piece += _rest_of_line(text)
                    self.bytes_read = raw.tell() if raw and raw.seekable() else 0
                    yield piece if piece.endswith("\n") else piece + "\n"
        except UnicodeError:
            raise FileError(
                f"The text is not {encoding}. Save it as UTF-8, or name its encoding with the "
                "setting `encoding`, such as cp1252 or utf-16."
            ) from None
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise FileError(f"The gzip data is damaged or cut short: {error}.") from None
        except OSError as error:
            raise FileError(f"{error.strerror}.") from None


def _as_text(binary: Any, encoding: str) -> io.TextIOWrapper:
    start = binary.peek(4)[:4]
    if start in _NOT_TEXT:
        raise FileError(f"This is {_NOT_TEXT[start]}. Save it as CSV or JSON Lines.")
    if start.startswith(b"\x1f\x8b"):
        binary = gzip.open(binary)  # noqa: SIM115 - holds nothing but the file that we close
    return io.TextIOWrapper(binary, "utf-8-sig" if encoding.lower() == "utf-8" else encoding)


def _rest_of_line(text: io.TextIOWrapper) -> str:
    """Of a line over the limit, keeps just enough to have it rejected."""
    rest = part = text.readline(MAX_RECORD_BYTES + 1)
    while part and not part.endswith("\n"):
        part = text.readline(PIECE_CHARACTERS)
    return rest


def find_sources(arguments: Sequence[str]) -> list[Source]:
    """Files that share a name are told apart by their folders, and so are never pooled."""
    sources = [_source(argument) for argument in arguments]
    shared = Counter(source.key for source in sources)
    twins = [(s, Path(os.path.abspath(s.path))) for s in sources if s.path and shared[s.key] > 1]
    if twins:
        root = os.path.commonpath([path.parent for _, path in twins])
        for source, path in twins:
            source.name = path.parent.relative_to(root) / source.name
    seen: dict[str, Source] = {}
    for source in sources:
        if (first := seen.setdefault(source.key, source)) is not source:
            raise SettingsError(f"{first} and {source} have the same name. Give one, or rename it.")
    return sources


def _source(argument: str) -> Source:
    if argument == "-":
        return Source(None, Path("stdin.csv"))
    path = Path(argument)
    if not os.path.exists(path):
        raise SettingsError(f"{path}: there is no such file.")
    if path.is_dir():
        raise SettingsError(f"{path} is a folder. Name its files, as in {path / '*.csv'}.")
    return Source(path, Path(path.stem if path.suffix.lower() == ".gz" else path.name))

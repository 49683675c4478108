"""An input file: its names, and its text in pieces of whole lines."""

import codecs
import gzip
import io
import os
import select
import shutil
import sys
import time
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from oddwatch.consumers.errors import Failure, SettingsError
from oddwatch.consumers.formats.size_limits import MAX_RECORD_BYTES

PIECE_BYTES = 1 << 20
FIRST_WAIT_SECONDS = 1.0
WAIT_SECONDS = 0.05
PARQUET = b"PAR1"

_NOT_TEXT = {
    b"PK\3\4": "a workbook or a zip archive",
    b"\xd0\xcf\x11\xe0": "a workbook",
    **dict.fromkeys((b"BZh9", b"\xfd7zX", b"(\xb5/\xfd"), "compressed, but not by gzip"),
}


class FileError(Failure):
    """A file cannot be read, or can be read in two ways."""


@dataclass
class Source:
    path: Path | None  # None is standard input
    name: Path  # unique among the files of one command, and without .gz
    bytes_read: int = 0
    notes: dict[str, str] = field(default_factory=dict)  # for the user, one for each subject
    layout: str = ""  # for the user, if nothing can be read
    _raw: Any = field(default=None, repr=False)

    def __str__(self) -> str:
        return "standard input" if self.path is None else str(self.path)

    @property
    def key(self) -> str:
        """The key of rows that name none."""
        return os.fsencode(self.name.with_suffix("").as_posix()).decode(errors="backslashreplace")

    @contextmanager
    def open(self) -> Iterator[Any]:
        """Its bytes, unzipped. Whatever goes wrong in reading them becomes a `FileError`."""
        try:
            with ExitStack() as stack:
                raw: Any = stack.enter_context(self.path.open("rb")) if self.path else None
                binary: Any = raw or sys.stdin.buffer
                self._raw = binary
                if binary.peek(2).startswith(b"\x1f\x8b"):
                    binary = stack.enter_context(gzip.open(binary))
                if (start := binary.peek(4)[:4]) in _NOT_TEXT:
                    raise FileError(f"This is {_NOT_TEXT[start]}. Unpack it, or save it as CSV.")
                if start == PARQUET and not (binary is raw and raw.seekable()):
                    # Parquet is read from its end.
                    shutil.copyfileobj(binary, copy := stack.enter_context(TemporaryFile()))
                    copy.seek(0)
                    binary = copy
                yield binary
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise FileError(f"The gzip data is damaged or cut short: {error}.") from None
        except OSError as error:
            raise FileError(f"{error.strerror}.") from None

    @property
    def can_rewind(self) -> bool:
        return bool(self._raw.seekable())

    def pieces(self, binary: Any, encoding: str) -> Iterator[str]:
        """Each piece ends with a newline. Of a line over the limit, enough is kept to reject it."""
        codec = codecs.getincrementaldecoder(encoding)
        decode = io.IncrementalNewlineDecoder(codec(), translate=True).decode
        # The first piece tells the layout, so a live pipe gets longer to fill it.
        rest, patience, lines_wanted = "", FIRST_WAIT_SECONDS, 2
        is_one_line = False  # a JSON array that may be cut anywhere
        try:
            while data := self._read(binary, patience):
                text = rest + decode(data)
                if lines_wanted == 2 and text.find("\n", 0, MAX_RECORD_BYTES) < 0:
                    is_one_line |= (
                        len(text) > MAX_RECORD_BYTES and text.lstrip("\ufeff ")[:1] == "["
                    )
                if is_one_line:
                    rest = ""
                    yield text
                    continue
                end = text.rfind("\n") + 1 if text.count("\n") >= lines_wanted else 0
                rest = text[end : end + MAX_RECORD_BYTES + 1]
                if end:
                    patience, lines_wanted = WAIT_SECONDS, 1
                    yield text[:end]
            if rest := rest + decode(b"", final=True):
                yield rest.removesuffix("\n") + "\n"
        except UnicodeError:
            raise FileError(
                f"The text is not {encoding}. Save it as UTF-8, or name its encoding with the "
                "setting `encoding`, such as cp1252 or utf-16."
            ) from None

    def _read(self, binary: Any, patience_seconds: float) -> bytes:
        """A full piece from a file. From a pipe, what comes soon after its first byte."""
        if self._raw.seekable():
            data = binary.read(PIECE_BYTES)
            self.bytes_read = self._raw.tell()
            return data
        gathered = bytearray(part := binary.read1(PIECE_BYTES))
        deadline = time.monotonic() + patience_seconds
        while part and len(gathered) < PIECE_BYTES:
            left = deadline - time.monotonic()
            if left <= 0 or not select.select([self._raw], [], [], left)[0]:
                break
            gathered += (part := binary.read1(PIECE_BYTES - len(gathered)))
        return bytes(gathered)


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

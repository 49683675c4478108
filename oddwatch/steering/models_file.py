"""The models file: a signature, then a header, the models and a footer, each in a frame.

A frame is four bytes of length, big-endian, and an envelope with its checksum and version. The
footer holds a checksum of all the frames before it, so one that is missing or moved is noticed.
"""

import os
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Literal, TypeAlias

import msgspec
import zstandard

from oddwatch.consumers.errors import Failure, SettingsError
from oddwatch.consumers.records.commands import Mute
from oddwatch.consumers.records.models import Model
from oddwatch.consumers.records.outputs import Partition
from oddwatch.consumers.records.snapshots import Bookmark
from oddwatch.operators.engine.envelope import Damaged, UnknownVersion, seal, unseal

SIGNATURE = b"\x89oddwatch models\n"
VERSION = 1
MAX_FRAME_BYTES = 256 << 20

_LENGTH_BYTES = 4


class Header(msgspec.Struct, array_like=True, tag="header"):
    source: Literal["replay", "deployment"]


class Footer(msgspec.Struct, array_like=True, tag="footer"):
    mutes: list[Mute] = []
    bookmarks: list[tuple[Partition, Bookmark]] = []  # the models hold all input before these
    is_exact: bool = False  # and none after
    # State records of how the input is read. Inferred anew, keys might not be those of the models.
    decisions: list[tuple[bytes, bytes]] = []
    checksum: int = 0


_Frame: TypeAlias = Header | Model | Footer
_DECODERS: dict[int, msgspec.msgpack.Decoder[_Frame]] = {VERSION: msgspec.msgpack.Decoder(_Frame)}


class Writer:
    def __init__(self, stream: IO[bytes], header: Header) -> None:
        self.footer = Footer()
        self.keys = 0
        self._stream, self._checksum = stream, 0
        stream.write(SIGNATURE)
        self._write(header)

    def add(self, model: Model) -> None:
        self._write(model)
        self.keys += 1

    def finish(self) -> None:
        self._write(msgspec.structs.replace(self.footer, checksum=self._checksum))

    def _write(self, frame: _Frame) -> None:
        sealed = seal(frame, VERSION)
        if len(sealed) > MAX_FRAME_BYTES:
            raise Failure("A key's backlog is too long for a file. Let the workers catch up first.")
        self._stream.writelines([len(sealed).to_bytes(_LENGTH_BYTES), sealed])
        self._checksum = zlib.crc32(sealed, self._checksum)


def check_target(path: Path) -> None:
    """Only a models file is replaced, so that a slip of the hand costs no other."""
    if not path.parent.is_dir():
        raise SettingsError(f"There is no folder {path.parent} to write {path.name} in.")
    if not os.access(path.parent, os.W_OK):
        raise SettingsError(f"The folder {path.parent} is not writable.")
    if path.exists():
        if not path.is_file():
            raise SettingsError(f"{path} is not a regular file, so the models cannot go there.")
        with path.open("rb") as stream:
            if stream.read(len(SIGNATURE)) not in (SIGNATURE, b""):
                raise SettingsError(f"{path} is not a models file, so it will not be replaced.")


@contextmanager
def writing(path: Path, header: Header) -> Iterator[Writer]:
    """The file appears whole or not at all, and only its owner may read it."""
    check_target(path)
    path = path.resolve()
    handle, name = tempfile.mkstemp(".partial", f".{path.name[:100]}.", path.parent)
    try:
        with open(handle, "wb") as stream:
            yield (writer := Writer(stream, header))
            writer.finish()
            stream.flush()
            os.fsync(handle)
        os.replace(name, path)
    finally:
        Path(name).unlink(missing_ok=True)


class Reader:
    """Goes through the file a model at a time, as often as asked. Damage raises a Failure."""

    header: Header
    footer: Footer  # once the models have been gone through

    def __init__(self, path: Path, stream: IO[bytes]) -> None:
        self._path, self._stream = path, stream
        with self.checked():
            self._start()

    def __iter__(self) -> Iterator[Model]:
        with self.checked():
            self._start()
            while True:
                checksum, frame = self._checksum, self._read()
                if not isinstance(frame, Model):
                    break
                yield frame
            if not isinstance(frame, Footer) or frame.checksum != checksum or self._stream.read(1):
                raise Damaged("its parts do not add up")
            self.footer = frame

    @contextmanager
    def checked(self) -> Iterator[None]:
        """Also for loading what was read."""
        try:
            yield
        except Damaged as error:
            raise Failure(f"{self._path} is damaged: {error}. Nothing was taken from it.") from None
        except (UnknownVersion, ValueError, zstandard.ZstdError) as error:
            raise Failure(f"Cannot read {self._path}: {error}") from None

    def _start(self) -> None:
        self._stream.seek(0)
        if self._stream.read(len(SIGNATURE)) != SIGNATURE:
            raise Failure(f"{self._path} is not a models file from `export` or `replay --save`.")
        self._checksum = 0
        if not isinstance(header := self._read(), Header):
            raise Damaged("it has no header")
        self.header = header

    def _read(self) -> _Frame:
        length = int.from_bytes(head := self._stream.read(_LENGTH_BYTES))
        if length > MAX_FRAME_BYTES:
            raise Damaged("a length in it is wrong")
        sealed = self._stream.read(length)
        if len(head) < _LENGTH_BYTES or len(sealed) < length:
            raise Damaged("it is cut short")
        self._checksum = zlib.crc32(sealed, self._checksum)
        return unseal(sealed, _DECODERS)


@contextmanager
def reading(path: Path) -> Iterator[Reader]:
    if not path.is_file():
        problem = "is not a regular file" if path.exists() else "does not exist"
        raise SettingsError(f"The models file {path} {problem}.")
    with path.open("rb") as stream:
        yield Reader(path, stream)

"""A saved LRKDE as bytes."""

import zlib

import msgspec

from oddwatch.operators.engine.envelope import Damaged, is_sealed, seal, unseal

# Raise this with any change to the record, and migrate the old layout in `read`.
VERSION = 2
_FIRST_VERSION_START = b"\x87\xa5lrkde\x01"


class Saved(msgspec.Struct):
    window: float | None
    max_kernels: int
    panes: int
    timed: bool | None
    record: bytes


class _FirstVersion(Saved):
    """It had no envelope."""

    checksum: int  # of the record


def write(saved: Saved) -> bytes:
    return seal(saved, VERSION)


def read(state: bytes) -> Saved:
    if is_sealed(state) or not bytes(state).startswith(_FIRST_VERSION_START):
        return unseal(state, {VERSION: msgspec.msgpack.Decoder(Saved)})
    try:
        saved = msgspec.msgpack.decode(state, type=_FirstVersion)
    except msgspec.DecodeError as error:
        raise Damaged(str(error)) from None
    if zlib.crc32(saved.record) != saved.checksum:
        raise Damaged("its checksum is wrong")
    return saved

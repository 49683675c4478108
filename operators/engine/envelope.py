"""The wrapping of all stored bytes: a CRC-32 of the rest, a version byte, then MessagePack."""

import zlib
from collections.abc import Mapping
from typing import TypeVar

import msgspec

Content = TypeVar("Content")

_CHECKSUM_BYTES = 4
_encode = msgspec.msgpack.Encoder().encode


class Damaged(ValueError):
    """The bytes are not what oddwatch wrote."""


class UnknownVersion(ValueError):
    """Sound bytes from another release, which must not be taken for damage and thrown away."""


def seal(content: object, version: int) -> bytes:
    """`content` is anything that msgspec encodes, and `version` is from 0 to 255."""
    body = bytes([version]) + _encode(content)
    return zlib.crc32(body).to_bytes(_CHECKSUM_BYTES) + body


def is_sealed(stored: bytes) -> bool:
    """Whether the checksum holds. It tells these bytes from formats that had no envelope."""
    body = memoryview(stored)[_CHECKSUM_BYTES:]
    return bool(body) and zlib.crc32(body) == int.from_bytes(stored[:_CHECKSUM_BYTES])


def unseal(sealed: bytes, decoders: Mapping[int, msgspec.msgpack.Decoder[Content]]) -> Content:
    """The content, read by the decoder for its version."""
    if not is_sealed(sealed):
        raise Damaged("its checksum is wrong")
    version = sealed[_CHECKSUM_BYTES]
    if version not in decoders:
        raise UnknownVersion(
            f"its format version is {version}, and this release reads up to version "
            f"{max(decoders)}. Run the release that wrote it, or a later one."
        )
    try:
        return decoders[version].decode(memoryview(sealed)[_CHECKSUM_BYTES + 1 :])
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise Damaged(str(error)) from None

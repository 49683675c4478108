"""The wrapping of every record in the internal topics: a checksum, a version, then MessagePack."""

import zlib
from typing import TypeVar

import msgspec

from oddwatch.consumers.errors import Failure

VERSION = 1

Content = TypeVar("Content")

_encode = msgspec.msgpack.Encoder().encode


class Damaged(ValueError):
    """The bytes are not what oddwatch wrote."""


def seal(content: object) -> bytes:
    body = bytes([VERSION]) + _encode(content)
    return zlib.crc32(body).to_bytes(4) + body


def unseal(sealed: bytes, decoder: msgspec.msgpack.Decoder[Content]) -> Content:
    body = memoryview(sealed)[4:]
    if not body or zlib.crc32(body) != int.from_bytes(sealed[:4]):
        raise Damaged("its checksum is wrong")
    if body[0] != VERSION:
        # The record is sound, so passing over it would lose good data.
        raise Failure(
            f"The internal topics hold format version {body[0]}, and this release reads "
            f"version {VERSION}. Run the release that wrote them, or a later one."
        )
    try:
        return decoder.decode(body[1:])
    except msgspec.DecodeError as error:
        raise Damaged(str(error)) from None

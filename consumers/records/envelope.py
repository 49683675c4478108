"""The envelope of the internal topics' records."""

import msgspec

from oddwatch.consumers.errors import Failure
from oddwatch.operators.engine import envelope
from oddwatch.operators.engine.envelope import Content
from oddwatch.operators.engine.envelope import Damaged as Damaged

VERSION = 1


def seal(content: object, version: int = VERSION) -> bytes:
    return envelope.seal(content, version)


def version_of(sealed: bytes) -> int:
    """Of a record that has been found sound."""
    return sealed[4]


def unseal(
    sealed: bytes, decoder: msgspec.msgpack.Decoder[Content], newest: int = VERSION
) -> Content:
    try:
        return envelope.unseal(sealed, dict.fromkeys(range(VERSION, newest + 1), decoder))
    except envelope.UnknownVersion as error:
        # The record is sound, so passing over it would lose good data.
        raise Failure(f"A record in the internal topics cannot be read: {error}") from None

"""The envelope of the internal topics' records, which all share one format version."""

import msgspec

from oddwatch.consumers.errors import Failure
from oddwatch.operators.engine import envelope
from oddwatch.operators.engine.envelope import Content
from oddwatch.operators.engine.envelope import Damaged as Damaged

VERSION = 1


def seal(content: object) -> bytes:
    return envelope.seal(content, VERSION)


def unseal(sealed: bytes, decoder: msgspec.msgpack.Decoder[Content]) -> Content:
    try:
        return envelope.unseal(sealed, {VERSION: decoder})
    except envelope.UnknownVersion as error:
        # The record is sound, so passing over it would lose good data.
        raise Failure(f"A record in the internal topics cannot be read: {error}") from None

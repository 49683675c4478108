"""Stored bytes come back as they were, or not at all."""

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oddwatch.operators.engine.envelope import Damaged, UnknownVersion, seal, unseal

DECODERS = {1: msgspec.msgpack.Decoder(str), 2: msgspec.msgpack.Decoder(list[str])}


def test_each_version_has_its_own_decoder():
    assert unseal(seal("pump", 1), DECODERS) == "pump"
    assert unseal(seal(["pump"], 2), DECODERS) == ["pump"]
    with pytest.raises(Damaged, match="Expected `array`"):
        unseal(seal("pump", 2), DECODERS)


def test_a_later_version_is_not_taken_for_damage():
    with pytest.raises(
        UnknownVersion, match="version is 3, and this release reads up to version 2"
    ):
        unseal(seal("pump", 3), DECODERS)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text(), st.integers(0, 1000), st.integers(1, 255), st.booleans())
def test_any_damage_is_noticed(text, place, flip, truncate):
    sealed = bytearray(seal(text, 1))
    place %= len(sealed)
    sealed[place] ^= flip
    with pytest.raises(Damaged, match="checksum"):
        unseal(bytes(sealed[:place] if truncate else sealed), DECODERS)

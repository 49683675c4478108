"""A saved LRKDE opens in every later release, and damage is refused."""

from pathlib import Path

import msgspec
import numpy as np
import pytest
from numpy.testing import assert_allclose

from oddwatch import LRKDE
from oddwatch.operators.engine.envelope import seal
from oddwatch.operators.lrkde import stored

# 800 readings of mean 20 and deviation 2, a second apart, saved by version 0.1.0.
FIRST = Path(__file__).with_name("saved-v1.bin").read_bytes()


def test_the_first_version_opens_whole_and_goes_on():
    kde = LRKDE.load(LRKDE.load(FIRST).dump())
    assert stored.read(kde.dump()).record == msgspec.msgpack.decode(FIRST)["record"]
    assert (kde.window, kde.count) == (1000, 800)
    assert_allclose(kde.quantile([0.1, 0.5, 0.9]), [17.33, 19.89, 22.26], atol=0.1)
    usual, far = kde.score_and_update(np.array([20.0, 40.0]), [800, 801])
    assert usual < 2 < 10 < far


@pytest.mark.parametrize("state", [FIRST, LRKDE.load(FIRST).dump()], ids=["first", "current"])
def test_damage_is_refused(state):
    flipped = state[:200] + bytes([state[200] ^ 1]) + state[201:]
    resized = stored.write(stored.Saved(None, 64, 16, True, stored.read(state).record))
    for bad in (b"", b"text", "model.bin", state[:-9], flipped, resized):
        with pytest.raises(ValueError, match="cannot load"):
            LRKDE.load(bad)


def test_a_later_version_is_named():
    with pytest.raises(ValueError, match="version is 99"):
        LRKDE.load(seal({}, 99))

"""A saved TRACDS or TransitionChain opens in every later release, and damage is refused."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_equal

from oddwatch import TRACDS, TransitionChain
from oddwatch.operators.engine.envelope import seal
from oddwatch.operators.tracds import stored

CYCLE = [[0, 0], [5, 0], [5, 5]]


def first_version(name):
    """Saved by version 0.1.0, after 100 noisy rounds of CYCLE, or 10 of idle, run and stop."""
    return Path(__file__).with_name(f"{name}-v1.npz").read_bytes()


@pytest.mark.parametrize(
    ("kind", "name"), [(TRACDS, "threshold"), (TRACDS, "scaling"), (TransitionChain, "labelled")]
)
def test_the_first_version_opens_whole(kind, name):
    state = first_version(name)
    assert_equal(stored.read(kind.load(state).dump()), stored.read(state))


def test_the_first_version_goes_on():
    model = TRACDS.load(first_version("threshold"))
    assert model.update(CYCLE).tolist() == [1, 2, 3]
    assert model.transition_counts.tolist() == [[0, 101, 0], [0, 0, 101], [100, 0, 0]]
    assert TRACDS.load(first_version("scaling")).update(CYCLE).tolist() == [1, 2, 6]
    chain = TransitionChain.load(first_version("labelled"))
    assert chain.ids == ["idle", "run", "stop"]
    assert chain.transition_counts.tolist() == [[0, 10, 0], [0, 0, 10], [9, 0, 0]]


def test_damage_is_refused():
    first = first_version("threshold")
    state, rng = TRACDS.load(first).dump(), np.random.default_rng(0)
    for wrong in (b"", state[:-9], first[:-9], "model.npz", TransitionChain().dump()):
        with pytest.raises(ValueError, match="not the bytes of a TRACDS"):
            TRACDS.load(wrong)
    for _ in range(200):
        flipped = bytearray(state)
        flipped[rng.integers(len(state))] ^= 1 << rng.integers(8)
        with pytest.raises(ValueError, match="checksum"):
            TRACDS.load(flipped)


@pytest.mark.parametrize("name", ["states", "counts", "ids", "contexts", "clusters_weights"])
def test_arrays_of_the_wrong_size_are_refused(name):
    kind, options, arrays = stored.read(first_version("threshold"))
    with pytest.raises(ValueError, match="fit"):
        TRACDS.load(stored.write(kind, options, arrays | {name: arrays[name][:-1]}))


def test_a_later_version_is_named():
    with pytest.raises(ValueError, match="version is 99"):
        TRACDS.load(seal({}, 99))

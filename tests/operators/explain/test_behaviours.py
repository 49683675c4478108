"""Keys are compared through what the detector has learned of them."""

import numpy as np
import pytest

from oddwatch import Detector, rank_unlike

READINGS = 4000
TIMES = 1.7e9 + 60.0 * np.arange(READINGS)


def pump(seed, levels=(10, 20, 30), stay=20, noise=0.5):
    rng = np.random.default_rng(seed)
    phase = (np.arange(READINGS) + rng.integers(1000)) // stay % len(levels)
    return 500 + np.array(levels)[phase] + rng.normal(0, noise, READINGS)


@pytest.mark.parametrize(
    "oddity", [{"levels": (30, 20, 10)}, {"levels": (10, 20, 40)}, {"stay": 5}, {"noise": 5}]
)
def test_the_odd_pump_ranks_first(oddity):
    detector = Detector()
    for seed in range(6):
        detector.update(f"p{seed}", TIMES, pump(seed, **(oddity if seed == 3 else {})))
    ranked = rank_unlike({key: detector.behaviour(key) for key in detector.keys()})  # noqa: SIM118
    assert ranked[0][0] == "p3"
    assert ranked[0][1] > 3 * ranked[1][1]


def test_centres_are_in_the_units_of_the_readings():
    detector = Detector()
    detector.update("p", TIMES, {"speed": pump(0), "amps": pump(0) / 100})
    alone, together = detector.behaviour("p", "speed"), detector.behaviour("p")
    assert np.average(alone.centres[:, 0], weights=alone.counts.sum(1)) == pytest.approx(520, abs=1)
    means = np.average(together.centres, axis=0, weights=together.counts.sum(1))
    assert means == pytest.approx([5.2, 520], rel=0.005)


def test_fields_are_compared_together_whatever_order_they_came_in():
    detector = Detector()
    for seed in range(5):
        speed = pump(seed)
        columns = [("speed", speed), ("amps", (1040 - speed if seed == 2 else speed) / 100)]
        detector.update(f"p{seed}", TIMES, dict(columns[:: 1 if seed % 2 else -1]))
    detector.update("young", TIMES[:1], {"speed": [1.0], "amps": [1.0]})
    ranked = rank_unlike({key: detector.behaviour(key) for key in detector.keys()})  # noqa: SIM118
    assert len(ranked) == 5
    assert ranked[0][0] == "p2"
    assert ranked[0][1] > 3 * ranked[1][1]

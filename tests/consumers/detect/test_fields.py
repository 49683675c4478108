"""A key whose records bring ever-new field names."""

import random

import numpy as np
import pytest

from oddwatch.consumers.records.blocks import cut_block
from oddwatch.consumers.records.envelope import seal
from oddwatch.operators.readings import Readings
from tests.consumers.detect.test_recovery import TICK, Rig

CAP = 20


def block(turn):
    """The wild key sends a good field and a new one, and the tame key a good one."""
    readings = Readings(
        ["wild", "tame"],
        np.full(2, 1.7e9 + turn),
        np.array([0, 2, 3]),
        ["good", f"new-{turn}"],
        np.array([0, 1, 0], np.int32),
        np.array([turn % 5, 1.0, 1.0]),
    )
    return seal(cut_block(readings, 0, 2, 0.0))


def test_the_cap_holds_the_good_field_goes_on_and_refusals_cost_one_snapshot():
    rig = Rig(max_series=CAP)
    for turn in range(100):
        rig.feed(block(turn), TICK)
    detector = rig.shard.detector
    assert detector.series_count == CAP
    assert detector.latest("wild")["value"][detector.fields("wild").index("good")] == 99 % 5
    assert len(rig.topic("dead-letters")) == 100 - (CAP - 2)
    assert len([each for each in rig.topic("state") if each.key.endswith(b"\0\0wild")]) == 2


@pytest.mark.parametrize("seed", range(3))
def test_fields_expire_and_crashes_change_nothing(seed):
    chance, options = random.Random(seed), {"max_series": CAP, "expire_days": 30 / 86400}
    steady, crashed = Rig(**options), Rig(**options)
    for turn in range(90):
        for rig in (steady, crashed):
            rig.feed(block(turn), TICK)
        if chance.random() < 0.3:
            crashed.restart()
            assert crashed.models() == steady.models()
    fields = steady.shard.detector.fields("wild")
    assert "good" in fields and "new-0" not in fields and len(fields) > 2
    assert (b'["wild","new-0"]', None) in [each[1:3] for each in steady.topic("densities")]
    assert crashed.topic("dead-letters") == steady.topic("dead-letters") != []
    assert crashed.events() == steady.events()

"""Models as version 1 saved them. Every release must open them, and go on as it would have."""

import gzip
import hashlib
from pathlib import Path

import msgspec
import numpy as np
import pytest

from oddwatch import Detector
from oddwatch.operators.inputs import as_readings
from oddwatch.operators.keys import GROUP
from oddwatch.operators.state import KEY, SERIES, STATE_VERSION

LAYOUTS = {1: "440a0f5671b2d153"}


def test_a_new_layout_needs_a_new_version():
    layout = repr([record.descr for record in (KEY, GROUP, SERIES)])
    assert hashlib.sha256(layout.encode()).hexdigest()[:16] == LAYOUTS[STATE_VERSION]


@pytest.mark.parametrize("version", LAYOUTS)
def test_a_saved_key_gives_its_expected_next_scores(version):
    """The key has two fields, a daily cycle and an open incident."""
    packed = Path(__file__).with_name(f"state-v{version}.msgpack.gz").read_bytes()
    saved = msgspec.msgpack.decode(gzip.decompress(packed))
    detector = Detector()
    key = detector.load(saved["state"])
    assert detector.status().open_incidents == 1
    results = detector.process(as_readings(key, saved["times"], saved["values"]), scores=True)
    np.testing.assert_allclose(results.score, saved["scores"], rtol=1e-4, atol=1e-4)
    assert [[event["id"], event["status"]] for event in results.events] == saved["events"]

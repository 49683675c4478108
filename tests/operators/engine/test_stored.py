"""Stored models open in every later release, keep what they learned, and find the next fault."""

import gzip
import hashlib
from pathlib import Path

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oddwatch import Detector
from oddwatch.operators.engine import stored
from oddwatch.operators.engine.envelope import Damaged, UnknownVersion
from oddwatch.operators.views.catalogue import LANES
from tests.series import noise, often, opened, times

# Of every part's layout and version. A new layout needs a new version in `PART_VERSIONS`.
LAYOUT = "3ebb8e736a9d143d"


def test_a_new_layout_needs_a_new_version():
    layout = repr([[record.descr for record in stored.RECORDS.values()], stored.PART_VERSIONS])
    assert hashlib.sha256(layout.encode()).hexdigest()[:16] == LAYOUT


def fixture(version):
    """The key has two fields, a daily cycle and an open incident."""
    packed = Path(__file__).with_name(f"state-v{version}.msgpack.gz").read_bytes()
    return msgspec.msgpack.decode(gzip.decompress(packed))


@pytest.mark.parametrize("version", [1, 2])
def test_a_saved_key_is_ready_and_closes_the_incident_that_it_had_open(version):
    saved, detector = fixture(version), Detector()
    key = detector.load(saved["state"])
    known = detector.inspect(key)
    assert known["state"] == "ready" and any(each["daily_cycle"] for each in known["series"])
    assert all(each["density"]["count"] > 500 and each["regimes"] for each in known["series"])
    first = detector.update(key, saved["times"], saved["values"])[0]
    assert (
        [first["id"], first["status"]]
        == saved["events"][0]
        == [known["open_incidents"][0]["id"], "closed"]
    )


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("row", [40, -1])
def test_a_saved_key_finds_the_next_fault(version, row):
    saved, detector = fixture(version), Detector()
    key, (field, *_) = detector.load(saved["state"]), saved["values"]
    saved["values"][field][row] += 2 * np.ptp(saved["values"][field])
    events = detector.update(key, saved["times"], saved["values"])
    assert saved["values"][field][row] in [event["value"] for event in events]


@pytest.fixture(scope="module")
def dumped():
    detector = Detector()
    detector.update("k", times(1000), noise(1000))
    return detector.dump("k")


@given(st.integers(0), st.integers(1, 255))
def test_any_altered_byte_is_refused(dumped, at, flip):
    altered = bytearray(dumped)
    altered[at % len(altered)] ^= flip
    with pytest.raises(Damaged):
        Detector().load(bytes(altered))


def with_version(monkeypatch, part, version):
    monkeypatch.setitem(stored.PART_VERSIONS, part, version)
    monkeypatch.setattr(stored, "LAYOUTS", msgspec.Raw(msgspec.msgpack.encode(stored._layouts())))


def test_a_changed_view_alone_is_learned_afresh(dumped, monkeypatch):
    (before,) = stored.unpack(dumped).series
    with_version(monkeypatch, "series.shapes", 2)
    (after,) = stored.unpack(dumped).series
    assert (
        not any(after["shapes"].tobytes())
        and after["cycles"].tobytes() == before["cycles"].tobytes()
    )
    assert after["reference"]["learned"][LANES.index["shape_1"]] == 0

    @often(0.9, seeds=10)
    def finds_a_spike(rng):
        detector, values = Detector(), rng.normal(50, 1, 300)
        detector.load(dumped)
        values[20] += 12
        return [e["value"] for e in opened(detector.update("k", times(1300)[1000:], values))] == [
            values[20]
        ]

    finds_a_spike()


def test_a_part_from_a_later_release_is_refused(dumped, monkeypatch):
    with_version(monkeypatch, "series.shapes", 0)
    with pytest.raises(UnknownVersion, match="shapes"):
        Detector().load(dumped)

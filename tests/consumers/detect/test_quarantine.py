"""A detector with a bug in it, planted for one key."""

import json

import msgspec
import pytest

from oddwatch.consumers.detect import stage
from oddwatch.consumers.detect.quarantine import Quarantine
from oddwatch.consumers.records.blocks import Reset
from oddwatch.consumers.records.envelope import seal
from oddwatch.operators.detector import Detector
from tests.consumers.deployment import Deployment, wait_for
from tests.consumers.detect.test_recovery import TICK, Rig, block
from tests.consumers.in_process import running
from tests.consumers.plant import by_key, plant, replayed

BAD = "pump-1"


def plant_bug(monkeypatch, method, strikes):
    """It raises after the work, so that the other keys of a batch have changed already."""
    sound = getattr(Detector, method)

    def buggy(detector, *arguments, **options):
        result = sound(detector, *arguments, **options)
        if strikes(detector, *arguments):
            raise IndexError("planted")
        return result

    monkeypatch.setattr(Detector, method, buggy)


def without_bad(events):
    return {key: own for key, own in events.items() if key != BAD}


def test_a_failure_in_scoring_and_one_in_a_replay_each_cost_one_key(
    bootstrap, tmp_path, monkeypatch, caplog
):
    records = plant(keys=3)
    expected, bad = replayed(records), {"key": BAD}
    plant_bug(monkeypatch, "process", lambda _, readings, *__: bad["key"] in readings.keys)
    monkeypatch.setattr(stage, "PARTING_SECONDS", 0)  # so that the next start has to replay
    with Deployment(bootstrap, tmp_path) as site:
        settings = msgspec.structs.replace(site.settings, shards=1)
        site.create(site.input, 1)
        site.send(records[:1200])
        with running(settings):
            site.settle()
        letters = site.read("dead-letters")
        assert [json.loads(each.value())["key"] for each in letters] == [BAD] * 400
        assert dict(letters[0].headers())["code"] == b"failed"
        bad["key"] = "pump-2"
        with running(settings):
            wait_for(lambda: "failed on the key 'pump-2'" in caplog.text)
            bad["key"] = None
            site.send(records[1200:])
            site.settle()
        assert by_key(site.values("anomalies"))["pump-0"] == expected["pump-0"]
        assert len(site.read("dead-letters")) == 400
    assert f"failed on the key '{BAD}'" in caplog.text and "IndexError: planted" in caplog.text


class GuardedRig(Rig):
    """Restores its shard after a failure, and reads again, as the stage does."""

    def __init__(self):
        self.quarantine, self.restores = Quarantine(), 0
        super().__init__()

    def restart(self):
        self._insist(super().restart, lambda: None)
        self.quarantine.dropped.clear()

    def take(self, *entries):
        first = len(self.log)
        self.log += entries

        def read():
            self.shard.read(list(enumerate(entries, first)), len(self.log), 0.0)
            self.shard.summarise(0.0, 100)
            self.shard.save_some(100)
            self.commit()

        self._insist(read, self.restart)

    def _insist(self, work, mend):
        while True:
            try:
                return work()
            except Exception as error:
                self.restores += 1
                if not self.quarantine.can_recover(error):
                    raise
                assert self.restores < 20
            mend()


@pytest.mark.parametrize(
    ("method", "strikes"),
    [
        ("process", lambda _, readings, *__: BAD in readings.keys),
        ("tick", lambda detector, *_: BAD in detector),
        ("summary", lambda _, key, *__: key == BAD),
        ("dump", lambda _, key: key == BAD),
        ("forget", lambda _, key: key == BAD),
    ],
)
def test_whatever_call_fails_the_other_keys_lose_nothing(monkeypatch, method, strikes):
    records = plant(keys=3)
    expected, rig = replayed(records), GuardedRig()
    rig.take(block(records[:900]))
    plant_bug(monkeypatch, method, strikes)
    for first in range(900, len(records), 60):
        rig.take(block(records[first : first + 60]), TICK, *[seal(Reset(BAD))] * (first == 960))
    assert without_bad(by_key(rig.events())) == without_bad(expected)
    assert 0 < rig.restores <= 4  # a key that goes on failing is refused for a while


def test_a_failure_that_no_key_explains_drops_none(monkeypatch):
    rig = GuardedRig()
    rig.take(block(plant(keys=3, steps=10)))
    plant_bug(monkeypatch, "tick", lambda detector, *_: len(detector.keys()) > 1)
    with pytest.raises(IndexError):
        rig.take(TICK)
    assert not rig.quarantine.dropped

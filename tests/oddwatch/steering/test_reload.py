"""Settings that change under running workers."""

import signal

import pytest

from tests.consumers.deployment import Deployment, wait_for
from tests.consumers.plant import plant


@pytest.fixture
def site(bootstrap, tmp_path):
    with Deployment(bootstrap, tmp_path) as deployment:
        deployment.create(deployment.input, 1)
        yield deployment


def says(worker, words, times=1):
    wait_for(lambda: worker.log.count(words) >= times)


def spiked_keys(site):
    site.settle()
    events = site.values("anomalies")
    return sorted(e["key"] for e in events if e["status"] == "open" and (e["value"] or 0) > 50)


def test_a_changed_file_applies_and_a_bad_one_changes_nothing(site, tmp_path):
    (file := tmp_path / "oddwatch.toml").write_text("")
    records = plant(keys=2, steps=700)
    worker = site.start(config=file, workers=2).ready()
    site.send(records[:800])
    assert spiked_keys(site) == ["pump-0", "pump-1"]

    file.write_text('max_series = 9\n[[overrides]]\nkey = "pump-0"\ndirection = "down"\n')
    says(worker, "Changed: overrides.")
    says(worker, "only at a restart: max_series.")
    file.write_text('direction = "sideways"\n')
    says(worker, "nothing has changed: " + str(file))
    worker.process.send_signal(signal.SIGHUP)
    says(worker, "nothing has changed", 2)
    site.send(records[800:])
    assert spiked_keys(site) == ["pump-0", "pump-1", "pump-1", "pump-1"]
    worker.stop()


def test_workers_that_disagree_say_so_until_they_agree(site, tmp_path):
    (file := tmp_path / "oddwatch.toml").write_text("min_deviation = 3\n")
    first, second = site.start(worker_id="first"), site.start(worker_id="second", config=file)
    says(first, "differ from those of second")
    says(second, "differ from those of first")
    first.reaches(1, "workers_disagreeing")
    file.write_text("")
    says(first, "agree on the detection settings again")

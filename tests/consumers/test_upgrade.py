"""From the workers of the first release, run from the history, to these, on a real broker."""

import json
import subprocess
from collections import defaultdict

import numpy as np
import pytest

from tests.commands import ROOT
from tests.consumers import deployment
from tests.consumers.deployment import Deployment, wait_for

RELEASE = "82b3e9c"


@pytest.fixture(scope="module")
def released():
    """In a folder that lasts, so that its kernels are compiled only once."""
    folder = ROOT / ".cache" / f"release-{RELEASE}"
    if not (folder / "pyproject.toml").exists():
        archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True)
        if archive.returncode:
            pytest.skip("This copy has no git history.")
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder


def shifted(steps):
    """Each key shifts at step 400, by more than the last, and comes back at step 410."""
    noise = np.random.default_rng(0).normal(20, 1, (700, 12))
    noise[400:410] += np.linspace(4, 60, 12)
    return [
        (f"k{key}", json.dumps({"sensor": f"k{key}", "time": 1.7e9 + 60 * step, "v": v}).encode())
        for step in steps
        for key, v in enumerate(noise[step].round(3).tolist())
    ]


@pytest.mark.parametrize("ending", ["kill", "stop"])
def test_each_incident_opens_and_closes_once_and_the_old_worker_then_stops(
    bootstrap, tmp_path, monkeypatch, released, ending
):
    def start_released():
        with monkeypatch.context() as patch:
            patch.setattr(deployment, "ROOT", released)
            return site.start(**options)

    options = {"worker_id": "one", "silent_after": "1d"}
    with Deployment(bootstrap, tmp_path) as site:
        site.create(site.input, 1)
        site.send(shifted(range(405)))
        old = start_released()
        wait_for(lambda: old.metric("readings_total") == 12 * 405, seconds=600)
        getattr(old, ending)()
        before = {event["id"] for event in site.values("anomalies") if event["status"] == "open"}
        new = site.start(**options)
        site.send(shifted(range(405, 700)))
        site.settle()
        new.stop()
        statuses, ends = defaultdict(list), set()
        for event in site.values("anomalies"):
            statuses[event["id"]] += [event["status"]] * (event["status"] != "ongoing")
            ends.add(event.get("end"))
        assert len(before) > 5 and all(statuses[each] == ["open", "closed"] for each in before)
        assert all(each in (["open"], ["open", "closed"]) for each in statuses.values())
        assert ending == "kill" or "upgraded" not in ends
        print(ends)
        old = start_released()
        assert old.process.wait(120) == 1 and "format version 2" in old.log
        assert "learns afresh" not in old.log

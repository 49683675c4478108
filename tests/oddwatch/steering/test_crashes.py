"""Commands on a real broker, with the worker killed in the very commit that carries each out."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from oddwatch.consumers.errors import Failure, SettingsError
from tests.consumers.deployment import TRAPPED, Deployment, wait_for
from tests.consumers.plant import plant
from tests.steering import command, learned

RECORDS = plant(keys=2, steps=1150)


@pytest.fixture
def site(bootstrap, tmp_path):
    with Deployment(bootstrap, tmp_path) as deployment:
        deployment.create(deployment.input, 1)
        yield deployment


def spikes(site, first, end):
    """Sends these steps, and gives the keys whose spikes were then reported."""
    before = {event["id"] for event in site.values("anomalies")}
    site.send(RECORDS[2 * first : 2 * end])
    site.settle()
    opened = (
        e for e in site.values("anomalies") if e["status"] == "open" and e["id"] not in before
    )
    return sorted(event["key"] for event in opened if (event["value"] or 0) > 50)


def test_each_command_takes_effect_once(site, tmp_path):
    options = {
        "module": TRAPPED,
        "environment": {"TRAPS": str(tmp_path), "TRAP_RECEIPTS": "1"},
    }
    worker = site.start(**options).ready()

    def through_a_crash(step, *arguments):
        nonlocal worker
        (tmp_path / f"detect-{step}").write_text("SIGKILL")
        with ThreadPoolExecutor() as pool:
            said = pool.submit(command, site, *arguments)
            assert worker.process.wait(120) == -signal.SIGKILL
            worker = site.start(port=worker.port, **options)
            return said.result()

    assert spikes(site, 0, 400) == ["pump-0", "pump-1"]
    command(site, "export", tmp_path / "models")
    assert "1 key, and any" in through_a_crash("sent", "mute", "*-0", "--for", "1h", "--why", "oil")
    assert json.loads(command(site, "mute"))["why"] == "oil"
    assert spikes(site, 400, 550) == ["pump-1"]
    assert "UTC: oil" in command(site, "inspect", "pump-0", "--text")
    assert "MUTED" in command(site, "inspect", "--text")
    assert "Ended 1 mute, of 1 key" in through_a_crash("committing", "unmute", "*-0")
    assert spikes(site, 550, 700) == ["pump-0", "pump-1"]
    said = through_a_crash("committed", "import", tmp_path / "models", "--overwrite")
    assert "Imported 2 keys, of which 2 replaced" in said
    assert spikes(site, 700, 850) == ["pump-0", "pump-1"]
    assert learned(site) == {"pump-0": 550, "pump-1": 550}

    closed = [
        e for e in site.values("anomalies") if e["status"] == "closed" and e["key"] == "pump-0"
    ]
    last = [event["id"] for event in closed if (event["value"] or 0) > 50][-1]
    assert "1 incident as false" in through_a_crash("fenced", "feedback", last, "--false")
    assert command(site, "inspect", "pump-0", "--text").count(f"{last} was false") == 1
    assert spikes(site, 850, 1000) == ["pump-1"]
    assert "Took back" in command(site, "feedback", last, "--undo", "--key", "pump-0")
    assert spikes(site, 1000, 1150) == ["pump-0", "pump-1"]
    with pytest.raises(Failure, match="no feedback had been given"):
        command(site, "feedback", last, "--undo")
    with pytest.raises(Failure, match="No incident or episode has the id"):
        command(site, "feedback", "0" * 16, "--real")
    (episode, *_) = wait_for(lambda: site.values("episodes"))
    assert "as real" in command(site, "feedback", episode["id"], "--real")

    assert "No key matches yet" in command(site, "mute", "tank-*", "--for", "1s")
    with pytest.raises(Failure, match="No mute matches 'pump-0'"):
        command(site, "unmute", "pump-0")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["pump"], "how long"),
        (["--for", "1h"], "which keys"),
        (["pump", "--for", "soon"], "not a duration"),
        (["pump", "--for", "2"], "needs a unit"),
        (["pump", "--for", "9999w"], "10 years"),
        (["", "--for", "1h"], "cannot be empty"),
    ],
)
def test_a_mute_that_makes_no_sense_is_refused(site, arguments, words):
    with pytest.raises(SettingsError, match=words):
        command(site, "mute", *arguments)

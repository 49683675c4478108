"""The recipes of docs/steering.md, on a real broker."""

import threading
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from tempfile import mkdtemp

import pytest
from msgspec.structs import replace

from oddwatch.consumers.errors import Failure
from oddwatch.consumers.kafka import clients
from oddwatch.consumers.records.blocks import cut_block, shards_of
from oddwatch.consumers.records.envelope import seal
from oddwatch.inspect.deployment import Deployment as Stored
from oddwatch.steering import imports
from tests.commands import events_in, oddwatch
from tests.consumers.deployment import Deployment
from tests.consumers.plant import by_key, plant, replayed
from tests.rows import decode
from tests.steering import command, learned

KEYS, STEPS = 6, 700
RECORDS = plant(KEYS, STEPS)
CUT = KEYS * 453  # some keys are in an incident here
ALL = {f"pump-{number}": STEPS for number in range(KEYS)}


@pytest.fixture
def new_site(bootstrap, tmp_path):
    with ExitStack() as stack:

        def make(input=None):
            site = stack.enter_context(Deployment(bootstrap, Path(mkdtemp(dir=tmp_path))))
            if input:
                site.input, site.settings = input, replace(site.settings, input=(input,))
            else:
                site.create(site.input, 3)
            return site

        yield make


def run(site, **options):
    worker = site.start(**options).ready()
    site.settle()
    return worker


def test_start_from_an_archive_that_the_topic_overlaps(new_site, tmp_path):
    site, models, archive = new_site(), tmp_path / "models", tmp_path / "archive.jsonl"
    archive.write_bytes(b"\n".join(value for _, value in RECORDS[:CUT]))
    old = {event["id"] for event in events_in(oddwatch("replay", archive, "--save", models)[0])}
    site.send(RECORDS[KEYS * 200 :])
    assert "Start the workers" in command(site, "import", models, "--shards", 4)
    worker = run(site)
    wanted = [e for each in replayed(RECORDS).values() for e in each if e["id"] not in old]
    assert old and {e["id"] for e in wanted if (e["value"] or 0) > 50} <= {
        e["id"] for e in site.values("anomalies")
    }
    assert not old & {event["id"] for event in site.values("anomalies")}
    assert learned(site) == ALL
    worker.reaches(2 * (CUT - KEYS * 200), "readings_skipped_total")
    assert "Kept the present model of 6 keys" in command(site, "import", models)
    assert learned(site) == ALL


def test_back_up_while_running_and_restore(new_site, tmp_path):
    site, backup = new_site(), tmp_path / "backup"
    site.send(RECORDS[:CUT])
    run(site)
    assert "Wrote 6 keys (12 series)" in command(site, "export", backup)
    site.send(RECORDS[CUT:])
    site.settle()

    (damaged := tmp_path / "damaged").write_bytes(backup.read_bytes()[:-40])
    with pytest.raises(Failure, match="cut short"):
        command(site, "import", damaged, "--overwrite")
    assert learned(site) == ALL
    assert "6 replaced a model" in command(site, "import", backup, "--overwrite")
    assert learned(site) == dict.fromkeys(ALL, CUT // KEYS)
    said = [(event["id"], event["status"]) for event in site.values("anomalies")]
    assert len(said) == len(set(said))


def test_move_to_where_the_input_is_a_copy_with_other_offsets(new_site, tmp_path):
    old, new, models = new_site(), new_site(), tmp_path / "models"
    old.send(RECORDS[:CUT])
    worker = run(old)
    command(old, "mute", "tank-*", "--for", "1h", "--why", "cleaning")
    worker.stop()
    command(old, "export", models)
    old.admin.delete_topics([old.input])[old.input].result()  # another cluster has no such topic
    new.send(RECORDS[KEYS * 100 :])
    command(new, "import", models, "--shards", 4)
    run(new)
    assert by_key(old.values("anomalies") + new.values("anomalies")) == replayed(RECORDS)
    assert learned(new) == ALL
    assert events_in(command(new, "mute"))[0]["why"] == "cleaning"


def test_grow_with_a_backlog_and_an_import_that_is_interrupted(new_site, tmp_path, monkeypatch):
    old, models = new_site(), tmp_path / "models"
    old.send(RECORDS[: CUT - 60])
    run(old).stop()
    # As when detect was behind route at the stop.
    producer = clients.producer(old.settings)
    for key, value in RECORDS[CUT - 60 : CUT]:
        block = seal(cut_block(decode([value]).readings, 0, 1, 0.0))
        producer.produce(old.settings.topic("routed"), block, None, int(shards_of([key], 4)[0]))
    assert producer.flush(60) == 0
    old.send(RECORDS[CUT:])
    command(old, "export", models)

    new, (_, decided) = new_site(old.input), Stored(old.settings, threading.Event()).routing()
    records = imports._records
    with monkeypatch.context() as interrupted:
        interrupted.setattr(imports, "_records", lambda *given: islice(records(*given), 3))
        assert "from where the exported" in command(new, "import", models, "--shards", 16)
    assert "no worker has come to it yet" in command(new, "import", models, patience_seconds=2)
    assert Stored(new.settings, threading.Event()).routing()[1] == decided != []
    worker = run(new, shards=16)
    assert by_key(old.values("anomalies") + new.values("anomalies")) == replayed(RECORDS)
    assert learned(new) == ALL
    worker.reaches(len(RECORDS) - CUT, "records_total")

"""Faults dealt to a deployment under load, and the unbroken replay that it must still equal."""

import json
import math
import random
import signal
import threading
import time
import traceback
from collections import Counter
from functools import partial
from typing import NamedTuple

import psutil

from oddwatch.consumers.gather.fleet import Fleet
from oddwatch.consumers.records import snapshots
from oddwatch.consumers.records.sharding import Layout
from oddwatch.inspect.deployment import Deployment as Stored
from oddwatch.operators.detector import Detector
from oddwatch.operators.engine import stored
from oddwatch.operators.episodes.notes import Forgotten
from tests.consumers.deployment import TRAPPED, wait_for
from tests.consumers.feeds import SPARE, Feed
from tests.consumers.plant import by_key
from tests.consumers.trapped import STEPS
from tests.episodes import check_episodes
from tests.rows import decode

STAGES = ("route", "detect", "gather")
SHARDS = 4
MOST_PARTITIONS = 6
SENSITIVITY = 1000  # so that many transactions hold events
# The cleaner of a broker with these compacts the state topic every few seconds.
EAGER_CLEANER = {"log.cleaner.backoff.ms": 1000}
_EAGER_STATE = {"cleanup.policy": "compact", "segment.ms": "3000", "min.cleanable.dirty.ratio": "0"}


class Verdict(NamedTuple):
    """All zeros if the faults left no trace."""

    events_lost: int = 0
    events_extra: int = 0  # repeated, or unknown to the replay
    keys_out_of_order: int = 0
    readings_lost: int = 0
    readings_repeated: int = 0
    models_unequal: int = 0
    false_silences: int = 0
    episodes_wrong: int = 0  # 1 unless each opens and closes once, and each incident ends in one


class Trial:
    """Each fault ends with at least one worker running, and makes sure that it really struck."""

    def __init__(self, site, folder, seed=0, brokers=None, broken_commits=False, **options):
        self.site, self.brokers, self.chance = site, brokers, random.Random(seed)
        self.workers = []
        self._traps, self._options = folder, options
        self._environment = {"TRAPS": str(folder)}
        if broken_commits:
            self._environment["BROKEN_COMMITS"] = "1"
        site.create(site.input, 3)
        if brokers:
            safe = {"min.insync.replicas": str(min(len(brokers.nodes), 2))}
            site.create(site.settings.topic("state"), SHARDS, config=_EAGER_STATE | safe)
        self.feed = Feed(site, seed)
        self.feed.start()
        self.join().ready()

    def join(self, port=None):
        worker = self.site.start(
            port=port,
            module=TRAPPED,
            environment=self._environment,
            shards=SHARDS,
            false_alarms_per_month=SENSITIVITY,
            **self._options,
        )
        self.workers.append(worker)
        return worker

    def leave(self):
        self._have(2)
        self.workers.pop(self.chance.randrange(len(self.workers))).stop()

    def kill_at(self, stage, step):
        """The victim returns under its name."""
        self._arm(f"{stage}-{step}", "SIGKILL")
        self._replace(wait_for(lambda: self._find(lambda process: process.poll() is not None)))

    def kill_at_random(self):
        self._progress()
        time.sleep(self.chance.random())
        self._replace(self.chance.choice(self.workers))

    def kill_in_a_start(self):
        """The latest worker, which may still be settling the last crash, joining or restoring."""
        time.sleep(2 * self.chance.random())
        self._replace(self.workers[-1])

    def kill_for_good(self):
        self._have(2)
        self.workers.pop(self.chance.randrange(len(self.workers))).kill()
        self._wait_for_owners(self.workers)

    def freeze_at(self, stage, step):
        """The victim wakes in the middle of a commit, long after others took its work."""
        self._have(2)
        self._arm(f"{stage}-{step}", "SIGSTOP")
        self._wake_when_replaced()

    def freeze_in_a_rebalance(self, stage):
        """Its client then joins as a new member, and never says that the partitions were lost."""
        self._have_one()
        self._arm(f"{stage}-revoking", "SIGSTOP")
        self.join()
        self._wake_when_replaced()

    def rebalance_in_a_restore(self):
        """While one shard is held in its restore, the rest go on, and a worker comes and goes."""
        self._have_one()
        hold = self._traps / "hold"
        hold.touch()
        self.workers[0].kill()  # first, or a restore of its own could take the trap
        self._arm("restore", str(hold))
        restoring = self._replace(self.workers[0])
        wait_for(lambda: restoring.metric("readings_total"))
        wait_for(lambda: "restoring 1 shards" in restoring.get("/readyz")[1])
        visitor = self.join()
        wait_for(lambda: visitor.metric("partitions", stage="detect"))
        self.workers.pop().stop()
        hold.unlink()

    def kill_after_compaction(self):
        wait_for(self._is_cut)
        for worker in list(self.workers):
            self._replace(worker)

    def lose_offsets(self):
        """As when they expire."""
        while self.workers:
            self.workers.pop().ready().stop()
        for stage in STAGES:
            group = self.site.settings.topic(stage)
            wait_for(partial(self._delete_group, group))
        self.join()

    def add_partition(self):
        self.feed.grow()

    def lose_broker(self):
        """Of three. Work goes on without it, through a worker's crash too."""
        node = self.chance.choice(self.brokers.nodes)
        node.kill()
        self.kill_at("detect", self.chance.choice(STEPS))
        self._progress()
        node.start()
        wait_for(self._is_replicated)

    def restart_broker(self):
        node = self.chance.choice(self.brokers.nodes)
        node.stop()
        node.start()
        wait_for(self._is_replicated)

    def faults(self):
        """Each with its weight. Those that wait out a timeout take ten times as long."""
        place = self.chance.choice(STAGES), self.chance.choice(STEPS)
        has_three = self.brokers is not None and len(self.brokers.nodes) == 3
        return {
            partial(self.kill_at, *place): 150,
            partial(self.kill_in_a_start): 150,
            partial(self.kill_at_random): 50,
            partial(self.join): 25 * (len(self.workers) < 3),
            partial(self.leave): 35,
            partial(self.freeze_at, *place): 5,
            # A rebalance does not take the one partition of gather from its owner.
            partial(self.freeze_in_a_rebalance, place[0]): 3 * (place[0] != "gather"),
            partial(self.kill_for_good): 3,
            partial(self.rebalance_in_a_restore): 3,
            partial(self.lose_offsets): 2,
            partial(self.add_partition): 2 * (self.feed.partitions < MOST_PARTITIONS),
            partial(self.kill_after_compaction): 3 * (self.brokers is not None),
            partial(self.restart_broker): 2 * (self.brokers is not None),
            partial(self.lose_broker): 2 * has_three,
        }

    def strike_at_random(self):
        """Deals one fault, and returns its name."""
        weights = self.faults()
        (fault,) = self.chance.choices(list(weights), list(weights.values()))
        fault()
        return " ".join([fault.func.__name__, *fault.args])

    def stop_feeding(self):
        """Returns the records that a replay must have."""
        self.feed.finish()
        return self.feed.sent

    def may_fall_silent(self, key):
        return key.startswith(SPARE)

    def judge(self):
        """Stops the feed, and compares all that was committed with an unbroken replay."""
        if self.brokers:
            self.brokers.start()
        sent = self.stop_feeding()
        if all(worker.process.poll() is not None for worker in self.workers):
            self.join()
        self.site.settle()
        oracle = Detector(false_alarms_per_month=SENSITIVITY)
        events = oracle.process(decode(sent).readings, 0.0).events
        assert events, "the readings must hold something to find"
        self.records_sent, self.events_compared = len(sent), len(events)
        for worker in self.workers:
            worker.kill()  # which leaves the last models to be recovered from the log
        committed = self.site.values("anomalies")
        compared = [event for event in committed if not event["key"].startswith(SPARE)]
        expected, found = by_key(json.loads(json.dumps(events))), by_key(compared)
        wanted, got = (
            Counter(json.dumps(event) for events in side.values() for event in events)
            for side in (expected, found)
        )
        stored = Stored(self.site.settings, threading.Event())
        shards = [
            stored.restore(number, lambda key: not key.startswith(SPARE))
            for number in range(SHARDS)
        ]
        theirs, ours = _models(shards), _models([oracle])
        surplus = [theirs.get(key, (0,))[0] - ours[key][0] for key in ours]
        return Verdict(
            events_lost=(wanted - got).total(),
            events_extra=(got - wanted).total(),
            keys_out_of_order=(wanted == got) * sum(found[k] != expected.get(k) for k in found),
            readings_lost=-sum(min(count, 0) for count in surplus),
            readings_repeated=sum(max(count, 0) for count in surplus),
            models_unequal=sum(theirs.get(key) != ours.get(key) for key in theirs | ours),
            # Those that a reading ended. Once the feeds have stopped, silence is real.
            false_silences=sum(
                (event["kind"], event["status"]) == ("silent", "closed")
                for event in committed
                if not self.may_fall_silent(event["key"])
            ),
            episodes_wrong=self._are_episodes_wrong(committed),
        )

    def _are_episodes_wrong(self, incidents):
        """The committed episodes, and then the rest, as a successor would write them."""
        cluster, log = self.site.cluster, (self.site.settings.topic("gather-log"), 0)
        saved = snapshots.compacted((m.key(), m.value()) for m in self.site.read("gather-state"))
        ids = {
            name: topic.id for name, topic in cluster.describe(cluster.worker.own_topics).items()
        }
        layout = Layout(SHARDS, ids[self.site.settings.topic("routed")])
        notes = [(message.offset(), message.value()) for message in self.site.read("gather-log")]
        fleet = Fleet(saved, ids[log[0]], (0, notes[-1][0] + 1), layout)
        fleet.read([note for note in notes if note[0] >= fleet.position], 0, time.time())
        for key in {event["key"] for event in incidents}:
            fleet.gatherer.take(Forgotten(key), time.time())
        events = self.site.values("episodes") + fleet.gatherer.advance(math.inf)
        try:
            check_episodes(events, [each["id"] for each in incidents if each["status"] == "open"])
        except AssertionError:
            traceback.print_exc()
            return 1
        return 0

    def _arm(self, name, content):
        (self._traps / "arming").write_text(content)
        (self._traps / "arming").rename(self._traps / name)

    def _wake_when_replaced(self):
        frozen = wait_for(partial(self._find, _is_stopped))
        others = [worker for worker in self.workers if worker is not frozen]
        self._wait_for_owners(others)
        self._progress(others)
        frozen.process.send_signal(signal.SIGCONT)
        before = frozen.metric("readings_total")
        wait_for(lambda: frozen.metric("partitions") and frozen.metric("readings_total") > before)

    def _find(self, is_wanted):
        return next((worker for worker in self.workers if is_wanted(worker.process)), None)

    def _replace(self, victim):
        victim.kill()
        assert victim.process.returncode == -signal.SIGKILL, victim.log
        self.workers.remove(victim)
        return self.join(victim.port)

    def _have(self, count):
        while len(self.workers) < count:
            self.join()
        for worker in self.workers:
            worker.ready()

    def _have_one(self):
        while len(self.workers) > 1:
            self.leave()
        self._wait_for_owners(self.workers)

    def _progress(self, workers=None):
        def readings():
            return sum(worker.metric("readings_total") for worker in workers or self.workers)

        before = readings()
        wait_for(lambda: readings() > before)

    def _wait_for_owners(self, workers):
        everything = SHARDS + self.feed.partitions + 1
        wait_for(lambda: sum(worker.metric("partitions") for worker in workers) == everything)

    def _is_cut(self):
        """Whether each shard's log is trimmed, and its first position is compacted away."""
        routed = [(self.site.settings.topic("routed"), number) for number in range(SHARDS)]
        if not all(start for start, _ in self.site.cluster.extents(routed).values()):
            return False
        first_keys = {}
        for record in self.site.read("state"):
            if not record.key().startswith(snapshots.BOOKMARKS):
                first_keys.setdefault(record.partition(), record.key())
        # A shard's first commit begins with its position.
        return len(first_keys) == SHARDS and snapshots.POSITION not in first_keys.values()

    def _is_replicated(self):
        topics = self.site.admin.list_topics(timeout=5).topics.values()
        parts = [part for topic in topics for part in topic.partitions.values()]
        return all(len(part.isrs) == len(self.brokers.nodes) for part in parts)

    def _delete_group(self, group):
        self.site.admin.delete_consumer_groups([group], request_timeout=60)[group].result()
        return True


def _is_stopped(process):
    return psutil.Process(process.pid).status() == psutil.STATUS_STOPPED


def _models(detectors):
    """Each key's count of rows, and every byte of its state but the times of arrival."""
    models = {}
    for detector in detectors:
        for key in detector.keys():  # noqa: SIM118
            saved = stored.unpack(detector.dump(key))
            series = saved.series.copy()
            series["absence"]["arrival"] = 0
            count = int(saved.own[0]["silence"]["clock"]["count"])
            models[key] = (count, saved.fields, saved.group.tobytes(), series.tobytes())
    return models

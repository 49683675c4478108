"""A trial with every kind of fault: also bad links, a transactional producer, and commands."""

import subprocess
import threading
import time
from functools import partial
from unittest.mock import patch

import psutil

from oddwatch.consumers.records.models import Model
from oddwatch.inspect.deployment import Deployment as Stored
from oddwatch.operators.detector import Detector
from oddwatch.steering import models_file
from tests.commands import COMMAND, ROOT, oddwatch
from tests.consumers.deployment import CONNECT_SECONDS, wait_for
from tests.consumers.faults import SHARDS, Trial
from tests.consumers.feeds import SPARE, TransactionalFeed

# Past the sessions and the transactions, and past the 15 s after which a key may be silent.
LONG_SECONDS = 18
BALLAST_KEYS = 2000
STEERED = f"{SPARE}pump"


class Soak(Trial):
    def __init__(self, site, folder, seed, brokers, link):
        self.link, self._config, self._limit = link, folder / "settings.toml", 0
        self._config.touch()
        options = {
            "bootstrap_servers": link.bootstrap,
            "config": self._config,
            "commit_seconds": 0.25,
        }
        super().__init__(site, folder, seed, brokers, **options)
        self.upstream = TransactionalFeed(site, seed)
        self.upstream.start()

    def black_hole(self):
        self._outage(self.link.black_hole)

    def cut_connections(self):
        self._outage(self.link.cut)

    def lose_a_link(self):
        """The workers lose one broker, which the rest of the cluster still has."""
        self._outage(partial(self.link.black_hole, self.chance.choice(self.brokers.nodes).id))

    def slow_link(self):
        self.link.slow(self.chance.choice([60, 600]), latency_ms=self.chance.choice([20, 200]))
        self._progress()
        self.kill_at_random()
        self._progress()
        self.link.heal()

    def hold_upstream(self):
        self.upstream.hold_seconds = LONG_SECONDS
        wait_for(lambda: not self.upstream.hold_seconds)
        before = self.upstream.commits
        wait_for(lambda: self.upstream.commits > before)

    def mute(self):
        """A worker is killed between the command and its undoing."""
        self._command("mute", f"{SPARE}*", "--for", "1h")
        self.kill_at_random()
        wait_for(lambda: SPARE in self._command("mute", "--json"))
        self._command("unmute", f"{SPARE}*")

    def kill_a_command(self):
        """Wherever it had come to, all shards have the mute or none has."""
        pattern = f"{SPARE}killed"
        arguments = ["mute", pattern, "--for", "1h"]
        with self._environment_of_commands():
            process = subprocess.Popen([*COMMAND, *arguments], cwd=ROOT, stderr=subprocess.DEVNULL)
        threads = psutil.Process(process.pid).threads
        wait_for(lambda: process.poll() is not None or len(threads()) > 1)  # it has a client
        time.sleep(self.chance.random() / 2)
        process.kill()
        process.wait()
        self._command("mute", f"{SPARE}last", "--for", "1s")  # which each shard comes to later
        has_it = {pattern in self._muted(number) for number in range(SHARDS)}
        assert len(has_it) == 1
        if has_it.pop():
            self._command("unmute", pattern)

    def reset(self):
        wait_for(self._steered)
        self._command("reset", STEERED)
        self._progress()

    def feedback(self):
        """It is kept through a crash, and once."""

        def spikes():
            events = [each for each in self.site.values("anomalies") if each["key"] == STEERED]
            return [e for e in events if e["status"] == "closed" and (e["value"] or 0) > 50]

        identity = wait_for(spikes)[-1]["id"]
        self._command("feedback", identity, self.chance.choice(["--false", "--real"]))
        self.kill_at_random()
        known = self._steered()
        cases = [known["together"], *known["series"]]
        assert [ruling["id"] for case in cases for ruling in case["rulings"]] == [identity]
        self._command("feedback", identity, "--undo")

    def reload(self):
        """A limit that no reading reaches moves, and a worker is killed as the shards change."""
        self._limit += 1000
        self._config.write_text(f'[[overrides]]\nkey = "{SPARE}*"\nhigh_limit = {self._limit}\n')
        self.kill_at_random()
        wait_for(lambda: self._steered()["series"][0]["limits"]["high"] == self._limit)

    def export_and_import(self):
        """Known keys keep their models, so this must change nothing."""
        models = self._traps / "models"
        self._command("export", models)
        self._command("import", models)

    def faults(self):
        return super().faults() | {
            partial(self.black_hole): 4,
            partial(self.cut_connections): 4,
            partial(self.lose_a_link): 3,
            partial(self.slow_link): 3,
            partial(self.hold_upstream): 2,
            partial(self.mute): 3,
            partial(self.kill_a_command): 2,
            partial(self.reset): 2,
            partial(self.feedback): 2,
            partial(self.reload): 3,
            partial(self.export_and_import): 2,
        }

    def memory_growth(self, outages):
        """Of one worker that lives through them, with enough models for a lost copy to show."""
        self._have_one()
        keys = [f"{SPARE}{number}" for number in range(BALLAST_KEYS)]
        detector, path = Detector(), self._traps / "ballast"
        detector.update(keys, [0.0] * len(keys), {field: [1.0] * len(keys) for field in "ab"})
        # Imported, since a young model takes its full size only once it has been loaded.
        with models_file.writing(path, models_file.Header("replay")) as file:
            for key in keys:
                file.add(Model.of(key, detector.dump(key)))
        self._command("import", path)
        (worker,) = self.workers
        wait_for(lambda: worker.metric("series") >= 2 * BALLAST_KEYS)
        sizes = []
        for number in range(outages + 1):  # it has settled after the first, which restores it
            self._outage((self.link.black_hole, self.link.cut)[number % 2], LONG_SECONDS)
            sizes.append(psutil.Process(worker.ready().process.pid).memory_info().rss)
        return sizes[-1] / sizes[0] - 1

    def stop_feeding(self):
        self.link.heal()
        self.upstream.finish()
        return super().stop_feeding() + self.upstream.sent

    def may_fall_silent(self, key):
        is_upstream = key in self.upstream.KEYS and self.upstream.was_interrupted
        return is_upstream or super().may_fall_silent(key)

    def _outage(self, begin, seconds=None):
        self._progress()
        begin()
        time.sleep(seconds or self.chance.choice([1, 4, LONG_SECONDS]))
        self.link.heal()
        self._progress()

    def _steered(self):
        """What `inspect` says of the key that commands change, once it is known."""
        stored = Stored(self.site.settings, threading.Event())
        detector = stored.restore(stored.shard_of(STEERED), STEERED.__eq__)
        return STEERED in detector and detector.inspect(STEERED)

    def _muted(self, shard):
        with Stored(self.site.settings, threading.Event()).copy(shard, lambda _: True) as copy:
            return {mute.key for mute in copy.recover(copy.keys()).steering.mutes.in_force()}

    def _command(self, *arguments):
        with self._environment_of_commands():
            return oddwatch(*arguments)[0]

    def _environment_of_commands(self):
        settings = self.site.settings
        variables = {
            "ODDWATCH_BOOTSTRAP_SERVERS": settings.bootstrap_servers,
            "ODDWATCH_APP_ID": settings.app_id,
            "ODDWATCH_INPUT": self.site.input,
            "ODDWATCH_CONNECT_SECONDS": str(CONNECT_SECONDS),
        }
        return patch.dict("os.environ", variables)

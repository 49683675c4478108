"""The programs whose speed is measured. Each instance is one run, on a topic of its own."""

import sys
import time
import uuid
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol
from urllib.request import urlopen

from prometheus_client.parser import text_string_to_metric_families

from tests.broker import free_port

PARTITIONS = 4
HERE = Path(__file__).parents[2]
PEERS = HERE / ".cache/peers"  # where `make peers` installs them
_APPS = Path(__file__).with_name("peers")


class Contender(Protocol):
    topic: str

    def command(self, bootstrap: str, folder: Path) -> list[str]: ...

    def needs(self) -> dict[str, int]:
        """The topics to create for it, and their partitions."""

    def stages(self) -> list[tuple[str, str]]:
        """Each consumer group and the topic that it reads, in the order that readings pass."""

    def progress(self, folder: Path) -> tuple[int, float]:
        """How many readings it has dealt with by its own count, and by when."""


def _new_topic() -> str:
    return f"bench-{uuid.uuid4().hex[:8]}"


def python_in(checkout: Path, *variables: str) -> list[str]:
    """The start of a command that imports oddwatch from that folder."""
    return ["env", f"PYTHONPATH={checkout}", *variables, sys.executable, "-P"]


@dataclass
class Oddwatch:
    settings: str = ""  # as TOML
    python: list[str] = field(default_factory=lambda: python_in(HERE))
    quiet_topics: int = 0  # further inputs, of one partition each, which runs share
    partitions: int = PARTITIONS
    topic: str = field(default_factory=_new_topic)
    http: str = field(default_factory=lambda: f"127.0.0.1:{free_port()}")

    def command(self, bootstrap: str, folder: Path) -> list[str]:
        config = folder / "oddwatch.toml"
        config.write_text(self.settings)
        return [
            *(*self.python, "-m", "oddwatch", "run", "--config", str(config), "--http", self.http),
            *("--bootstrap-servers", bootstrap, "--input", self.topic, "--app-id", self.topic),
            *(("--input", "^quiet-.*") if self.quiet_topics else ()),
        ]

    def needs(self) -> dict[str, int]:
        quiet = {f"quiet-{number}": 1 for number in range(self.quiet_topics)}
        return {self.topic: self.partitions} | quiet

    def stages(self) -> list[tuple[str, str]]:
        app_id = self.topic
        return [(f"{app_id}.route", self.topic), (f"{app_id}.detect", f"{app_id}.routed")]

    def progress(self, folder: Path) -> tuple[int, float]:
        now = time.time()
        return self.metric("oddwatch_readings_total", "oddwatch_records_rejected_total"), now

    def metric(self, *names: str) -> int:
        """The sum of these, over all labels."""
        return int(sum(self.samples(*names)))

    def samples(self, *names: str, **labels: str) -> list[float]:
        with urlopen(f"http://{self.http}/metrics", timeout=30) as response:
            families = text_string_to_metric_families(response.read().decode())
        samples = (sample for family in families for sample in family.samples)
        return [s.value for s in samples if s.name in names and labels.items() <= s.labels.items()]

    def is_ready(self) -> bool:
        try:
            urlopen(f"http://{self.http}/readyz", timeout=30).close()
        except OSError:
            return False
        return True


@dataclass
class _Peer:
    model: str
    topic: str = field(default_factory=_new_topic, kw_only=True)

    def __post_init__(self) -> None:
        if not (PEERS / "installed").exists():
            raise SystemExit("The peers are not installed. `make peers` does that.")

    def needs(self) -> dict[str, int]:
        return dict.fromkeys([self.topic, f"{self.topic}.anomalies"], PARTITIONS)

    def stages(self) -> list[tuple[str, str]]:
        return [(self.topic, self.topic)]

    def progress(self, folder: Path) -> tuple[int, float]:
        """The time is that of its last reading, so the wait for its next commit is not counted."""
        count, when = (folder / "progress").read_text().split()
        return int(count), float(when)


@dataclass
class Quix(_Peer):
    commit_seconds: float = 5.0  # its default

    def command(self, bootstrap: str, folder: Path) -> list[str]:
        words = (self.model, bootstrap, self.topic, folder, self.commit_seconds)
        return list(map(str, (PEERS / "bin/python", _APPS / "quix_app.py", *words)))

    def needs(self) -> dict[str, int]:
        # Quix would create its changelog, but ends if a busy broker does not list it at once.
        return super().needs() | {f"changelog__{self.topic}--{self.topic}--default": PARTITIONS}


class KafkaStreams(_Peer):
    def command(self, bootstrap: str, folder: Path) -> list[str]:
        java = ("java", "-cp", PEERS / "jars/*", _APPS / "StreamsApp.java")
        return list(map(str, (*java, self.model, bootstrap, self.topic, folder)))

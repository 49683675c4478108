"""The programs whose speed is measured. Each instance is one run, on a topic of its own."""

import os
import time
import uuid
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol
from urllib.request import urlopen

from prometheus_client.parser import text_string_to_metric_families

from benchmarks.timing import ODDWATCH
from tests.broker import free_port

PEERS_PYTHON = Path(os.environ.get("PEERS_PYTHON", ".cache/peers/bin/python"))


class Contender(Protocol):
    topic: str

    def command(self, bootstrap: str, folder: Path) -> list[str]: ...

    def needs(self) -> list[str]:
        """The topics to create for it."""

    def stages(self) -> list[tuple[str, str]]:
        """Each consumer group and the topic that it reads, in the order that readings pass."""

    def progress(self, folder: Path) -> tuple[int, float]:
        """How many readings it has dealt with by its own count, and by when."""


def _new_topic() -> str:
    return f"bench-{uuid.uuid4().hex[:8]}"


@dataclass
class Oddwatch:
    settings: str = ""  # as TOML
    topic: str = field(default_factory=_new_topic)
    http: str = field(default_factory=lambda: f"127.0.0.1:{free_port()}")

    def command(self, bootstrap: str, folder: Path) -> list[str]:
        config = folder / "oddwatch.toml"
        config.write_text(self.settings)
        return [
            *(*ODDWATCH, "run", "--config", str(config), "--http", self.http),
            *("--bootstrap-servers", bootstrap, "--input", self.topic, "--app-id", self.topic),
        ]

    def needs(self) -> list[str]:
        return [self.topic]

    def stages(self) -> list[tuple[str, str]]:
        app_id = self.topic
        return [(f"{app_id}.route", self.topic), (f"{app_id}.detect", f"{app_id}.routed")]

    def progress(self, folder: Path) -> tuple[int, float]:
        now = time.time()
        return self.metric("oddwatch_readings_total", "oddwatch_records_rejected_total"), now

    def metric(self, *names: str) -> int:
        """The sum of these, over all labels."""
        with urlopen(f"http://{self.http}/metrics", timeout=30) as response:
            families = text_string_to_metric_families(response.read().decode())
        return int(sum(s.value for family in families for s in family.samples if s.name in names))


@dataclass
class Quix:
    model: str
    commit_seconds: float = 5.0  # its default
    topic: str = field(default_factory=_new_topic)

    def command(self, bootstrap: str, folder: Path) -> list[str]:
        script = Path(__file__).with_name("quix_app.py")
        words = (self.model, bootstrap, self.topic, folder, self.commit_seconds)
        return list(map(str, (PEERS_PYTHON, script, *words)))

    def needs(self) -> list[str]:
        # Quix would create its changelog, but ends if a busy broker does not list it at once.
        changelog = f"changelog__{self.topic}--{self.topic}--default"
        return [self.topic, f"{self.topic}.anomalies", changelog]

    def stages(self) -> list[tuple[str, str]]:
        return [(self.topic, self.topic)]

    def progress(self, folder: Path) -> tuple[int, float]:
        """The time is that of its last reading, so the wait for its next commit is not counted."""
        count, when = (folder / "progress").read_text().split()
        return int(count), float(when)

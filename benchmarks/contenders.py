"""The programs whose throughput is measured. A peer is one more class like `Oddwatch`."""

import sys
from dataclasses import dataclass, field
from typing import Protocol
from urllib.request import urlopen

from prometheus_client.parser import text_string_to_metric_families

from tests.broker import free_port


class Contender(Protocol):
    """One run of a program, on a topic of its own."""

    name: str

    def __init__(self, bootstrap: str, topic: str) -> None: ...

    def command(self) -> list[str]: ...

    def stages(self) -> list[tuple[str, str]]:
        """Each consumer group and the topic that it reads, in the order that readings pass."""

    def readings_processed(self) -> int:
        """By the program's own count, so that dropping readings cannot pass for speed."""


@dataclass
class Oddwatch:
    bootstrap: str
    topic: str
    http: str = field(default_factory=lambda: f"127.0.0.1:{free_port()}")
    name: str = "oddwatch"

    def command(self) -> list[str]:
        return [
            *(sys.executable, "-m", "oddwatch", "run"),
            *("--bootstrap-servers", self.bootstrap, "--http", self.http),
            *("--input", self.topic, "--app-id", self.topic),
        ]

    def stages(self) -> list[tuple[str, str]]:
        app_id = self.topic
        return [(f"{app_id}.route", self.topic), (f"{app_id}.detect", f"{app_id}.routed")]

    def readings_processed(self) -> int:
        with urlopen(f"http://{self.http}/metrics", timeout=30) as response:
            families = text_string_to_metric_families(response.read().decode())
        samples = (sample for family in families for sample in family.samples)
        return int(sum(s.value for s in samples if s.name == "oddwatch_readings_total"))


CONTENDERS: list[type[Contender]] = [Oddwatch]

"""Where what has been decided about topics is kept. This one keeps it in memory."""

import zlib

import msgspec

from oddwatch.consumers.formats.mapping.choices import Mapping
from oddwatch.consumers.formats.settings import ReadingSettings
from oddwatch.consumers.formats.standards.common.births import Births
from oddwatch.consumers.records.message import Message
from oddwatch.consumers.settings import WorkerSettings

# A topic, and a digest of the settings under which it was read.
Subject = tuple[str, int]


def subject_of(topic: str, settings: ReadingSettings) -> Subject:
    """Whoever changes one of these asks for other keys, so the topic is looked at afresh."""
    shaping = [settings.format, settings.key, settings.metric, settings.value, settings.batch]
    return topic, zlib.crc32(msgspec.json.encode([*shaping, settings.unpack]))


class Keeper:
    can_wait = False  # for more records, where a few leave doubt

    def __init__(self, worker: WorkerSettings, leader: "Keeper | None" = None) -> None:
        """The leader's mappings go before its own."""
        self._leader = leader
        self.mappings: dict[Subject, Mapping] = {}
        self.prefixes: dict[str, str] = {}
        self.births = Births()
        self._has_several = len(set(worker.input)) > 1 or worker.input[0].startswith("^")

    def mapping(self, subject: Subject) -> Mapping | None:
        return (self._leader and self._leader.mapping(subject)) or self.mappings.get(subject)

    def prefix(self, topic: str) -> str:
        """Of its keys. A topic that was once the only input keeps going without."""
        return self.prefixes.get(topic, f"{topic}/" * self._has_several)

    def agree(self, subject: Subject, before: Mapping, after: Mapping) -> Mapping:
        """The mapping to go on with. It is another worker's, if that one was quicker."""
        self.mappings[subject] = after
        return after

    def sample(self, topic: str) -> list[Message]:
        """Records from all over the topic, beyond those in hand."""
        return []

    def save_births(self) -> None:
        self.births.unsaved.clear()

    def refresh(self) -> None:
        """Takes in what other workers have decided."""

"""What the log says of a topic whose records are rejected, or seem to be misread."""

import logging
from collections.abc import Sequence

from oddwatch.consumers.formats.mapping.key_watch import KeyWatch
from oddwatch.consumers.formats.table import Reject

log = logging.getLogger(__name__)

EVERY_SECONDS = 60.0
_ENOUGH_RECORDS = 10
_NEARLY_ALL = 0.9
_EXAMPLE_BYTES = 200


class Complaints:
    """Each kind is said at most once a minute."""

    def __init__(self, topic: str) -> None:
        self._topic = topic
        self._said_at: dict[str, float] = {}
        self._records = self._lost = 0

    def of_rejects(
        self, payloads: Sequence[bytes], rejects: list[Reject], lost: int, now: float
    ) -> None:
        """`lost` counts the records of which nothing was read."""
        self._records += len(payloads)
        self._lost += lost
        records, lost = self._records, self._lost
        if records >= _ENOUGH_RECORDS:
            self._records = self._lost = 0
        if not rejects:
            return
        index, _, reason = rejects[0]
        example = f"{reason} For example: {payloads[index][:_EXAMPLE_BYTES]!r}"
        if records >= _ENOUGH_RECORDS and lost >= _NEARLY_ALL * records:
            if self._is_due("nearly all", now):
                text = "Nearly everything in %s is rejected: %d of the last %d records. %s"
                log.error(text, self._topic, lost, records, example)
        elif self._is_due("some", now):
            text = "%d of the last %d records of %s went to the dead letters. %s"
            log.warning(text, len(rejects), len(payloads), self._topic, example)

    def of_keys(self, watch: KeyWatch, now: float) -> None:
        if (advice := watch.ever_new()) and self._is_due("ever new", now):
            log.warning("%s: %s", self._topic, advice)
        if "shared" not in self._said_at and (advice := watch.shared):
            self._said_at["shared"] = now
            log.warning("%s: %s", self._topic, advice)

    def _is_due(self, kind: str, now: float) -> bool:
        due = kind not in self._said_at or now - self._said_at[kind] >= EVERY_SECONDS
        if due:
            self._said_at[kind] = now
        return due

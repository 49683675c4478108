"""How much a transaction may hold, by how fast the last ones reached the brokers."""

import math

# Short, because a dead worker's open transaction holds its successor up for this long.
TRANSACTION_SECONDS = 10
LONGEST_SECONDS = 280  # a member that does not poll for 300 s is expelled from its group
UPLOAD_SECONDS = TRANSACTION_SECONDS / 4
FIRST_BYTES, LEAST_BYTES, MOST_BYTES = 2 << 20, 64 << 10, 16 << 20


class Uplink:
    def __init__(self) -> None:
        self.max_bytes = FIRST_BYTES  # what the stages aim to stay under

    def timeout_seconds(self, size: int) -> int:
        """What cannot be divided, such as the snapshot of one very wide key, gets longer."""
        shares = max(math.ceil(size / (2 * self.max_bytes)), 1)
        return min(TRANSACTION_SECONDS * shares, LONGEST_SECONDS)

    def took(self, size: int, seconds: float, *, is_whole: bool) -> None:
        """A small transaction that is slow tells of a pause, and not of the link."""
        if size < self.max_bytes / 4:
            return
        carried = size * UPLOAD_SECONDS / max(seconds, 1e-3)
        if is_whole:
            allowed = min(carried, 2 * self.max_bytes)
        elif seconds > UPLOAD_SECONDS:
            allowed = min(carried, self.max_bytes) / 2  # the link is slower, by an unknown amount
        else:
            return
        self.max_bytes = int(min(max(allowed, LEAST_BYTES), MOST_BYTES))

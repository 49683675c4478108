"""Arrays of records that take memory only where they are written, and grow without a copy."""

import mmap
import sys
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray


def blank(count: int, record: np.dtype[Any]) -> NDArray[np.void]:
    """All zeros. numpy would ask Linux for huge pages, and a young series writes to few of its."""
    if sys.platform != "linux" or not count:
        return np.zeros(count, record)
    return np.frombuffer(mmap.mmap(-1, count * record.itemsize, mmap.MAP_PRIVATE), record)


class Growing:
    def __init__(self, record: np.dtype[Any]) -> None:
        self.records = blank(0, record)

    def grow(self, count: int) -> None:
        """Views of the old records must not be written to afterwards."""
        record, length = self.records.dtype, len(self.records)
        if isinstance(self.records.base, memoryview):
            memory: Any = self.records.base.obj
            del self.records  # the pages can move only while nothing points at them
            try:
                with suppress(BufferError):
                    memory.resize(count * record.itemsize)
            finally:
                self.records = np.frombuffer(memory, record)
        if len(self.records) == length:
            larger = blank(count, record)
            larger.view(np.uint8)[: self.records.nbytes] = self.records.view(np.uint8)
            self.records = larger

"""A key on its way from one detector to another, in a models file or the routed topic."""

import msgspec
import zstandard

from oddwatch.consumers.records.blocks import Block


class Model(msgspec.Struct, array_like=True, tag="model"):
    key: str
    packed: bytes  # empty for a key that has only a backlog
    backlog: Block | None = None  # its readings that were routed, and not yet scored
    apart: bool = False  # whether it had a timeline of its own, as a file that names no key has

    @classmethod
    def of(
        cls, key: str, state: bytes, backlog: Block | None = None, apart: bool = False
    ) -> "Model":
        return cls(key, state and zstandard.compress(state, 1), backlog, apart)

    def state(self) -> bytes:
        """For `Detector.load`."""
        return zstandard.decompress(self.packed)

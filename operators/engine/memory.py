"""What kernels do to a record as plain memory."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, overload

from oddwatch.operators.engine.jit import Record, step

LINE_BYTES = 64


def offset_of(record: Any, *path: str) -> int:
    """The bytes before a field, which may lie in fields of fields."""
    return record.fields[path[0]][1] + offset_of(record[path[0]], *path[1:]) if path else 0


def _fetch_line(record: Record, offset: int) -> None:
    """Python has nothing to do here."""


@intrinsic
def _prefetch(_typing: Any, record: Any, offset: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        pointer, word = cgutils.voidptr_t, ir.IntType(32)
        signature = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        address = builder.gep(builder.bitcast(arguments[0], pointer), [arguments[1]])
        builder.call(function, [address, word(0), word(2), word(1)])  # read, level 2, data

    return types.void(record, types.intp), generate


@overload(_fetch_line)
def _compiled_fetch_line(record, offset):  # type: ignore[no-untyped-def]
    return lambda record, offset: _prefetch(record, offset)


@step
def fetch(record: Record, size: int) -> None:
    """Ask the processor for the first `size` bytes of a record, ahead of their use.

    With many keys, each reading finds its series in main memory, and waiting for one line after
    another costs more than the mathematics does.
    """
    for offset in range(0, size, LINE_BYTES):
        _fetch_line(record, offset)


def wipe(record: Record) -> None:
    """Set every byte to zero."""
    record.getfield(np.dtype((np.uint8, record.itemsize)))[:] = 0


@intrinsic
def _zero(_typing: Any, record: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        pointer = builder.bitcast(arguments[0], cgutils.voidptr_t)
        cgutils.memset(builder, pointer, cgutils.intp_t(record.size), 0)

    return types.void(record), generate


@overload(wipe)
def _compiled_wipe(record):  # type: ignore[no-untyped-def]
    return lambda record: _zero(record)

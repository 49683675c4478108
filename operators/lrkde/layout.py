"""The record that holds one estimator, and the scratch record that its upkeep works in."""

from functools import cache
from typing import Any

import numba
import numpy as np
from numba.core import cgutils
from numba.extending import intrinsic, overload

from oddwatch.operators.engine.jit import Record

WINDOW_PANES = 8  # no pane is longer than this part of the window; one more is leaving it
MAX_POINTS = 4
MANY_KERNELS = 64  # from here on, kernels are fine enough to show chance as well as detail
MAX_REGIONS = 32
NODES_PER_KERNEL = 4  # what a kernel far from all others needs: itself, two edges and a gap
BLOCK = 16  # table nodes under one pivot


@cache
def density_dtype(max_kernels: int, panes: int = WINDOW_PANES + 1) -> np.dtype:
    """One estimator. It has no padding, and all zeros is an empty model.

    Fields stand in order of use: a reading touches the first 80 bytes, the pivots, one block of
    the table and one slot of the buffer.
    """
    if max_kernels % 4:
        raise ValueError(f"max_kernels must be a multiple of 4, not {max_kernels}")
    nodes = NODES_PER_KERNEL * max_kernels
    return np.dtype(
        [
            ("clock", "f8"),  # the latest time seen
            ("pane_opened", "f8"),
            ("window", "f8"),
            ("weight", "f8"),  # of the kernels, at the last compaction
            ("buffered", "i4"),
            ("due", "i4"),  # readings until the next regular refit
            ("debt", "i4"),  # readings until the early refits so far are paid for
            ("alarm", "f4"),  # rises while readings disagree with the table
            ("novel", "f4"),  # the surprise of a value like none in the window
            ("kernels", "i4"),
            ("nodes", "i4"),
            ("points", "i4"),
            ("tail_scale", "f8", (2,)),  # below and above the table
            ("pivot", "f8", (nodes // BLOCK,)),
            ("buffer", "f8", (max_kernels,)),
            # The table: the smooth part of the density, linear between nodes.
            ("x", "f8", (nodes,)),
            ("surprise", "f4", (nodes,)),
            ("cumulative", "f4", (nodes,)),
            # Density times the distance between a node's neighbours, which no units can overflow.
            ("node_mass", "f4", (nodes,)),
            # Point masses, in ascending order.
            ("point", "f8", (MAX_POINTS,)),
            ("point_scale", "f8", (MAX_POINTS,)),
            ("point_surprise", "f8", (MAX_POINTS,)),
            ("point_mass", "f8", (MAX_POINTS,)),
            ("fitted_weight", "f8"),
            ("fitted_clock", "f8"),
            ("started", "f8"),
            ("phase", "i8"),  # sets this series' refits apart from those of others
            # Panes, newest first: the times of their first and last readings.
            ("pane_first", "f8", (panes,)),
            ("pane_last", "f8", (panes,)),
            # Kernels, in ascending order of mean.
            ("mean", "f8", (max_kernels,)),
            ("residue", "i2", (max_kernels,)),  # what rounding has left out of the mean
            ("variance", "f8", (max_kernels,)),
            ("count", "u4", (max_kernels, panes)),
        ]
    )


@cache
def workspace_dtype(max_kernels: int, panes: int) -> np.dtype:
    """Scratch for one compaction and refit. Nothing in it outlives them."""
    by_kernel = "weight cost mean variance mass bandwidth width nearest below above pilot"
    by_node = "density node_bandwidth level tail"
    by_region = "region_low region_high region_weight region_bandwidth"
    nodes = NODES_PER_KERNEL * max_kernels
    return np.dtype(
        [("smooth", "i8"), ("regions", "i8"), ("centre", "f8"), ("extent", "f8")]
        + [("peak", "f8"), ("share", "f8", (panes,))]
        + [(name, "f8", (max_kernels,)) for name in by_kernel.split()]
        + [(name, "f8", (nodes,)) for name in by_node.split()]
        + [(name, "f8", (MAX_REGIONS,)) for name in by_region.split()]
        # The last kernel at or below each node, and whether the node stands in an empty gap.
        + [("owner", "i4", (nodes,)), ("in_gap", "i4", (nodes,))]
    )


def workspace(kde: Record) -> Record:
    """Scratch to suit this estimator. In compiled code it is on the stack, and not zeroed."""
    return np.zeros(1, workspace_dtype(*kde["count"].shape))[0]


@intrinsic
def _on_stack(_typing: Any, kde: Any) -> Any:
    record = numba.from_dtype(workspace_dtype(*kde.typeof("count").shape))

    def generate(context: Any, builder: Any, _signature: Any, _arguments: Any) -> Any:
        words = cgutils.alloca_once(builder, cgutils.intp_t, size=record.size // 8)
        return builder.bitcast(words, context.get_value_type(record))

    return record(kde), generate


# Inlined, so that the memory belongs to the caller's frame.
@overload(workspace, inline="always")
def _compiled_workspace(kde):  # type: ignore[no-untyped-def]
    return lambda kde: _on_stack(kde)

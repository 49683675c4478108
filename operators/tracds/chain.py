"""The Markov chain of TRACDS: fading counts of the transitions between a clusterer's clusters.

It knows nothing of points. A clusterer numbers its clusters from 0 and reports each thing that
it does to them (Hahsler and Dunham, "Temporal Structure Learning for Clustering Massive Data
Streams in Real-Time", SDM 2011). Being of first order, it cannot see what depends on the
cluster before last.

A chain is a `CHAIN` record and a square matrix, of either float type, with one more row and
column than it has room for states. All zeros is the empty chain, and a chain grows by being
copied into the corner of a larger matrix of zeros.

    counts[a + 1, b + 1]   transitions from a to b
    counts[0, b + 1]       sequences that began in b, which are transitions from NONE
    counts[a + 1, 0]       the total of that row

Fading is lazy: old counts stay as they are, and each new one is stored larger. A stored count
divided by `unit` is the faded count. Indices are not checked.
"""

from typing import Any

import numpy as np

from oddwatch.operators.engine.jit import Record, step

NONE = -1

CHAIN = np.dtype(
    [
        ("inflation", "f8"),  # unit - 1
        ("size", "i4"),  # no state is numbered this high
        ("row", "i4"),  # the current state + 1
    ]
)

# Far enough from float32's limit for any count to fit.
_LARGEST_UNIT = 2.0**32


@step
def unit(chain: Record) -> float:
    """What one observation made now adds to a stored count."""
    return 1.0 + chain["inflation"]


@step
def current(chain: Record) -> int:
    """The state that the next transition will leave, or NONE between sequences."""
    return chain["row"] - 1


@step
def count(chain: Record, counts: np.ndarray, source: int, target: int) -> float:
    """The faded number of transitions from one state to another."""
    return counts[source + 1, target + 1] / unit(chain)


@step
def total(chain: Record, counts: np.ndarray, source: int) -> float:
    """The faded number of transitions out of a state."""
    return counts[source + 1, 0] / unit(chain)


@step
def follow(chain: Record, state: int) -> None:
    """Make a state current without counting anything. NONE ends the sequence."""
    chain["row"] = state + 1


@step
def create(chain: Record, state: int) -> None:
    """Start a state under an unused number: a new one, or one freed by `remove` or `merge`."""
    if state >= chain["size"]:
        chain["size"] = state + 1


@step
def assign(chain: Record, counts: np.ndarray, state: int) -> None:
    """Count a transition from the current state to this one, which becomes current."""
    counts[chain["row"], state + 1] += unit(chain)
    counts[chain["row"], 0] += unit(chain)
    chain["row"] = state + 1


@step
def remove(chain: Record, counts: np.ndarray, state: int) -> None:
    """Forget the transitions into and out of a state. If it is current, the sequence ends."""
    end, gone = chain["size"] + 1, state + 1
    for column in range(end):
        counts[gone, column] = 0.0
    for row in range(end):
        if counts[row, gone] > 0.0:
            counts[row, gone] = 0.0
            # Added up afresh, since subtracting would leave rounding error in an empty row.
            rest = 0.0
            for column in range(1, end):
                rest += counts[row, column]
            counts[row, 0] = rest
    if chain["row"] == gone:
        chain["row"] = 0


@step
def merge(chain: Record, counts: np.ndarray, survivor: int, absorbed: int) -> None:
    """Hand one state's transitions to another. Those between the two become self-transitions."""
    end, kept, gone = chain["size"] + 1, survivor + 1, absorbed + 1
    for column in range(end):
        counts[kept, column] += counts[gone, column]
        counts[gone, column] = 0.0
    for row in range(end):
        counts[row, kept] += counts[row, gone]
        counts[row, gone] = 0.0
    if chain["row"] == gone:
        chain["row"] = kept


@step
def split(chain: Record, counts: np.ndarray, parent: int, child: int, share: float) -> None:
    """Hand a share of the transitions into and out of a state to one that was just created."""
    end, old, new = chain["size"] + 1, parent + 1, child + 1
    for column in range(end):
        counts[new, column] = share * counts[old, column]
        counts[old, column] *= 1.0 - share
    for row in range(end):
        counts[row, new] = share * counts[row, old]
        counts[row, old] *= 1.0 - share


def prune(chain: Record, counts: np.ndarray, rare: float) -> None:
    """Forget the transitions counted `rare` times or fewer. How sequences began is kept."""
    between = counts[1:, 1:]
    between[between <= rare * unit(chain)] = 0.0
    counts[1:, 0] = between.sum(axis=1)


@step
def estimate(count: Any, total: Any, prior: Any, prior_total: Any) -> Any:
    """The posterior mean of a probability, given the pseudo-counts of a Dirichlet prior.

    With none it is the maximum-likelihood estimate, and with 1 for each state it is Laplace's.
    It is 0 where there is neither count nor prior. Takes numbers or arrays.
    """
    whole = total + prior_total
    return (count + prior) / (whole + (whole == 0))


@step
def fade(chain: Record, counts: np.ndarray, halvings: float) -> float:
    """Halve every count so many times.

    Returns the factor that the stored counts were multiplied by, which is 1 but for once in 32
    halvings. A clusterer that stores its weights in the chain's unit applies it to them.
    """
    shrunk = np.exp2(-halvings)
    if unit(chain) < _LARGEST_UNIT * shrunk:
        chain["inflation"] = unit(chain) / shrunk - 1.0
        return 1.0
    factor = shrunk / unit(chain)
    for row in range(chain["size"] + 1):
        for column in range(chain["size"] + 1):
            counts[row, column] *= factor
    chain["inflation"] = 0.0
    return factor


@step
def clear(chain: Record, counts: np.ndarray) -> None:
    """Return to the empty chain."""
    for row in range(chain["size"] + 1):
        for column in range(chain["size"] + 1):
            counts[row, column] = 0.0
    chain["inflation"] = 0.0
    chain["size"] = 0
    chain["row"] = 0

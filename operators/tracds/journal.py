"""All that passes from a clusterer to its chain: a list of what it did to its clusters.

Clusters are named by position, oldest first. A new one takes the last position, and when one
goes, those after it move up.

    ASSIGN   fade by `amount` halvings, then count a point in `cluster`
    CREATE   add a cluster
    REMOVE   drop `cluster`
    MERGE    `cluster` absorbs `other`
    SPLIT    add a cluster that takes the share `amount` of `cluster`
    FADE     fade by `amount` halvings
    BREAK    a row that ends the sequence
"""

import numpy as np

from oddwatch.operators.engine.jit import step

ASSIGN, CREATE, REMOVE, MERGE, SPLIT, FADE, BREAK = range(7)

ENTRY = np.dtype([("kind", "i4"), ("cluster", "i2"), ("other", "i2"), ("amount", "f8")])
MOST_CLUSTERS = 20_000  # whose counts take 3.2 GB


@step
def write(journal: np.ndarray, at: int, kind: int, cluster: int, other: int, amount: float) -> int:
    """Returns where the next entry goes."""
    entry = journal[at]
    entry["kind"], entry["amount"] = kind, amount
    entry["cluster"], entry["other"] = cluster, other
    return at + 1


def single(kind: int, cluster: int = 0, other: int = 0, amount: float = 0.0) -> np.ndarray:
    """A journal of one entry."""
    return np.array([(kind, cluster, other, amount)], ENTRY)

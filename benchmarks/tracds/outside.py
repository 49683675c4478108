"""River's DBSTREAM as the clusterer of a TRACDS chain."""

import numpy as np
from river.cluster import DBSTREAM

from oddwatch import TransitionChain


def dbstream_scores(points: np.ndarray, radius: float) -> tuple[np.ndarray, np.ndarray]:
    """The weight of each point's micro-cluster, and the probability of the step into it."""
    clusterer = DBSTREAM(clustering_threshold=radius, fading_factor=0.001, cleanup_interval=100)
    chain, scores = TransitionChain(), []
    for point in points:
        clusterer.learn_one(dict(enumerate(point)))
        # Its macro-clusters are renumbered at every point. Its micro-clusters keep their keys.
        micro = clusterer.micro_clusters
        chain.retain(micro)
        centres = np.array([list(cluster.center.values()) for cluster in micro.values()])
        label = list(micro)[np.argmin(((centres - point) ** 2).sum(axis=1))]
        scores.append((micro[label].weight, chain.assign(label)))
    weights, probabilities = np.transpose(scores)
    return weights, probabilities

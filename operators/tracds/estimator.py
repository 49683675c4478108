"""TRACDS for arrays of points: a clusterer, and a chain that follows it."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oddwatch.operators import checks
from oddwatch.operators.tracds import journal, sequences
from oddwatch.operators.tracds.clusterers import clusters, measures, micro_clusters, scaling
from oddwatch.operators.tracds.clusterers import threshold as thresholding
from oddwatch.operators.tracds.dissimilarity import Behaviour, dissimilarity
from oddwatch.operators.tracds.markov import Markov
from oddwatch.operators.tracds.regimes import LARGEST_COORDINATE
from oddwatch.operators.tracds.tally import FIRST_ROOM, Floats

Ids = NDArray[np.int64]

CLUSTERERS = {"threshold": thresholding.run, "density": micro_clusters.run, "scaling": scaling.run}
SCALING_CLUSTERS, MOST_SCALING_CLUSTERS, OTHER_CLUSTERS = 24, 1024, 4096


class Scores(NamedTuple):
    """What each point found, before it was learned. Low is anomalous, and a break is NaN."""

    ids: Ids
    probabilities: Floats  # of the transition into it; 1 at the start of a sequence
    weights: Floats  # of its cluster; 0 if it started one


def _points(values: Any, dimensions: int, name: str = "points") -> Floats:
    array = checks.floats(name, values)
    if array.shape == (0,):
        array = array.reshape(0, dimensions or 1)
    if array.ndim != 2 or array.shape[1] == 0:
        raise ValueError(
            f"{name} must have the shape (n, d), not {array.shape}: "
            "write one point as [point], and one series as array.reshape(-1, 1) or .to_frame()"
        )
    if dimensions and array.shape[1] != dimensions:
        raise ValueError(f"{name} have {array.shape[1]} columns, and the model has {dimensions}")
    if (beyond := np.abs(array) > LARGEST_COORDINATE).any():
        row, column = np.argwhere(beyond)[0]
        raise ValueError(
            f"{name} must be NaN or within ±{LARGEST_COORDINATE:g}: "
            f"row {row}, column {column} is {array[row, column]}"
        )
    return array


class TRACDS(Markov):
    """Clusters a stream of points, and learns the order in which it visits the clusters.

    After Hahsler and Dunham, "Temporal Structure Learning for Clustering Massive Data Streams in
    Real-Time", SDM 2011. Columns are not rescaled, so give them like units. A call that raises
    ValueError leaves the model as it was.

    threshold      the radius of a cluster. Without one, the clusterer finds its own
    measure        euclidean, manhattan, cosine or ejaccard
    centroids      whether centres move to the mean of their points; by default, if Euclidean
    fading         counts shrink by 2^-fading a point
    half_life      and halve in so many seconds; `update` then needs times
    clusterer      threshold, density or scaling; by default, as `threshold` implies
    prior          the pseudo-count of each transition: 0 is maximum likelihood, and 1 is Laplace
    order          with 2, per-point scores and predictions also use the cluster before last
    contexts       how many pairs of clusters the second order remembers
    max_clusters   scaling keeps to this (24); the others refuse to pass it (4096)
    """

    _KIND = "TRACDS"

    def __init__(
        self,
        threshold: float | None = None,
        measure: str = "euclidean",
        centroids: bool | None = None,
        fading: float = 0.0,
        *,
        half_life: float | timedelta | None = None,
        clusterer: str | None = None,
        prior: float = 0.0,
        order: int = 1,
        contexts: int = 4096,
        max_clusters: int | None = None,
    ) -> None:
        if clusterer is None:
            clusterer = "scaling" if threshold is None else "threshold"
        clusterer = checks.choice("clusterer", clusterer, list(CLUSTERERS))
        measure = checks.choice("measure", measure, measures.MEASURES)
        if not isinstance(centroids, bool | np.bool_ | None):
            raise ValueError(f"centroids must be True or False, not {centroids!r}")
        centroids = measure == "euclidean" if centroids is None else bool(centroids)
        if clusterer != "threshold" and not (centroids and measure == "euclidean"):
            raise ValueError(
                "other measures and fixed centres need a threshold and the threshold clusterer"
            )
        self._scales = clusterer == "scaling"
        if max_clusters is None:
            max_clusters = SCALING_CLUSTERS if self._scales else OTHER_CLUSTERS
        if not self._scales:
            threshold = checks.number("threshold", threshold, positive=True)
        elif threshold is not None:
            raise ValueError("the scaling clusterer finds its own radius, so give no threshold")
        else:
            checks.whole("max_clusters", max_clusters, 2, MOST_SCALING_CLUSTERS)
        if half_life is not None:
            half_life = checks.duration("half_life", half_life)
        super().__init__(fading, prior, order, contexts, max_clusters)
        own = {"threshold": threshold, "measure": measure, "centroids": centroids}
        self._options = own | {"clusterer": clusterer, "half_life": half_life} | self._options
        self._measure = measures.MEASURES.index(measure)
        self._table = clusters.empty(0, 0)  # until the first point gives the dimensions
        self._time = np.nan

    @property
    def ids(self) -> list[int]:
        """The clusters, oldest first. Ids count from 1, and are never used again."""
        return self._tally.ids[self._tally.live].tolist()

    @property
    def centres(self) -> Floats:
        return self._table.centres[:, : len(self)].T.copy()

    @property
    def weights(self) -> Floats:
        """How many points each cluster has had, after fading."""
        return self._table.weights[: len(self)].copy()

    @property
    def radii(self) -> Floats:
        return self._table.radii[: len(self)].copy()

    def update(self, points: Any, times: Any = None) -> Ids:
        """Learn an (n, d) array, and return each row's cluster.

        NaN is a missing cell. A row of nothing else ends the sequence, and its id is 0.
        """
        return self.score_and_update(points, times).ids

    def score_and_update(self, points: Any, times: Any = None) -> Scores:
        """`update`, with the scores that each point had just before it was learned."""
        options, table = self._options, self._table
        points = _points(points, len(table.centres))
        halvings, time = self._halvings(points, times)
        if self._scales and not len(self):
            first = points[~np.isnan(points).all(axis=1)][:1]
            if np.isnan(first).any():
                raise ValueError("without a threshold, the first point must have every cell")
        if not len(table.centres):
            room = options["max_clusters"] if self._scales else FIRST_ROOM
            table = clusters.empty(points.shape[1], room)
        elif not self._scales and len(self) + len(points) > options["max_clusters"]:
            table = clusters.copy(table, len(table.weights))  # the rows may yet be refused

        run = CLUSTERERS[options["clusterer"]]
        setup = (self._measure, options["threshold"] or 0.0, options["centroids"])
        entries = np.empty(clusters.ENTRIES_A_ROW * len(points) + len(self), journal.ENTRY)
        weights, row, at = np.empty(len(points)), 0, 0
        while True:
            row, at = run(table, *setup, points, halvings, entries, weights, row, at)
            self._check_room(clusters.size(table), ": raise it or the threshold, or prune")
            if row == len(points):
                break
            table = clusters.copy(table, min(2 * len(table.weights), options["max_clusters"] + 1))
        if clusters.size(table):
            self._table, self._time = table, time
        return Scores(*self._tally.replay(entries[:at], options["prior"], len(points)), weights)

    def find_clusters(self, points: Any, match: str | float = "exact") -> tuple[Ids, Floats]:
        """Each row's cluster, or 0, and its distance to the best candidate. Nothing is learned.

        `match` is "exact" for within the radius, a number for within so many radii, or "nn" for
        the nearest centre.
        """
        positions, distances = self._match(_points(points, len(self._table.centres)), match)
        return np.array([*self.ids, 0])[positions], distances

    def transition_table(
        self,
        points: Any,
        match: str | float = "exact",
        prior: float = 1.0,
        initial_transition: bool = False,
    ) -> tuple[Ids, Ids, Floats]:
        """The source, target and first-order probability of each step. Nothing is learned."""
        return self._steps(points, match, prior, initial_transition)[:3]

    def score(
        self,
        points: Any,
        method: str = "product",
        match: str | float = "exact",
        prior: float = 1.0,
        normalize: bool = True,
        initial_transition: bool = False,
    ) -> float:
        """How well a sequence fits the model, by one of rEMM's methods. Nothing is learned.

        `match` may also be "weighted": the nearest centre, discounted by its distance.
        """
        scorer = sequences.SCORES[checks.choice("method", method, list(sequences.SCORES))]
        steps = self._steps(points, match, prior, initial_transition)
        if not len(steps.matches if method.lower() == "supported_states" else steps.sources):
            raise ValueError("the sequence has no transition to score")
        with np.errstate(divide="ignore"):
            return float(scorer(steps, len(self), np.mean if normalize else np.sum))

    def predict_value(self, steps: int = 1, start: int | None = None, prior: Any = None) -> Floats:
        """The expected point so many steps ahead: the centres, weighted by their chances."""
        chances, centres = self.predict_probabilities(steps, start, prior), self.centres
        with np.errstate(invalid="ignore"):
            return chances @ np.nan_to_num(centres) / (chances @ ~np.isnan(centres))

    def behaviour(self) -> Behaviour:
        """What `dissimilarity` and `oddwatch.rank_unlike` compare."""
        # Only for the distances is a radius a length. Points lie about half of it from a centre.
        lengths = len(self) and self._measure <= measures.MANHATTAN
        spread = float(np.median(self.radii)) / 2 if lengths else 0.0
        units = np.ones(len(self._table.centres))
        return Behaviour(self.centres, self.transition_counts, spread, units)

    def dissimilarity(self, other: "TRACDS") -> float:
        """From 0, for the same places visited in the same order and at the same pace, to 1."""
        if not isinstance(other, TRACDS):
            raise ValueError(f"other must be a TRACDS, not {type(other).__name__}")
        return dissimilarity(self.behaviour(), other.behaviour())

    def fade(self, halvings: float) -> None:
        super().fade(halvings)
        clusters.fade(self._table, float(halvings))

    def prune_clusters(self, weight: float) -> None:
        """Remove the clusters of this weight or less."""
        light = self.weights <= checks.number("weight", weight)
        self.remove(*np.compress(light, self.ids))

    def split(self, cluster: int, centres: Any, share: float = 0.5) -> int:
        """Move a cluster to the first of two centres, and give a share of it to a new one at the
        second. Returns the new id."""
        parent, share = self._position(cluster), checks.number("share", share, most=1)
        centres = _points(centres, len(self._table.centres), "centres")
        if len(centres) != 2 or np.isnan(centres).any():
            raise ValueError("centres must be two points with no missing cell")
        self._check_room(len(self) + 1)
        if len(self) == len(self._table.weights):
            self._table = clusters.copy(self._table, len(self) + 1)
        table = self._table
        clusters.add(table, centres[1], share * table.weights[parent], table.radii[parent])
        table.centres[:, parent], table.variances[:, parent] = centres[0], 0.0
        table.weights[parent] *= 1 - share
        self._tally.replay(journal.single(journal.SPLIT, parent, amount=share))
        return self.ids[-1]

    def _halvings(self, points: Floats, times: Any) -> tuple[Floats, float]:
        """How much to fade before each row, and the latest time. A late row fades nothing."""
        halvings = np.full(len(points), self._options["fading"])
        if (times is None) != (self._options["half_life"] is None):
            raise ValueError("times and half_life go together: give both or neither")
        if times is None:
            return halvings, self._time
        times = checks.times(times)
        rows = ~np.isnan(points).all(axis=1)
        if times.shape != rows.shape or not np.isfinite(times[rows]).all():
            raise ValueError(f"times must be {len(points)} finite numbers, one for each point")
        clock = np.fmax.accumulate(np.append(self._time, times[rows]))
        with np.errstate(over="ignore"):
            halvings[rows] += np.nan_to_num(np.diff(clock) / self._options["half_life"])
        return halvings, float(clock[-1])

    def _match(self, points: Floats, match: str | float) -> tuple[Ids, Floats]:
        if isinstance(match, str):
            reach = float(checks.choice("match", match, ["exact", "nn"]) == "exact")
        else:
            reach = checks.number("match", match, positive=True)
        if not len(self):
            return np.full(len(points), -1), np.full(len(points), np.inf)
        radii = self.radii
        positions, distances = measures.match(
            self._measure, self._table.centres, radii, reach, points
        )
        if reach:
            positions[distances > reach * radii[positions]] = -1
        return positions, distances

    def _steps(self, points: Any, match: Any, prior: float, initial: bool) -> sequences.Steps:
        points, prior = _points(points, len(self._table.centres)), checks.number("prior", prior)
        if not len(self):
            raise ValueError("the model has no clusters to score against")
        weighted = isinstance(match, str) and match == "weighted"
        positions, distances = self._match(points, "nn" if weighted else match)
        fits = (positions >= 0).astype(float)
        if weighted:
            with np.errstate(all="ignore"):
                fits *= sequences.closeness(distances, self.radii[positions])

        present = ~np.isnan(points).all(axis=1)
        follows = np.append(False, present[:-1])[: len(points)]
        rows = np.flatnonzero(present & (follows | bool(initial)))
        begins = ~follows[rows]
        sources, targets = np.where(begins, -1, positions[rows - 1]), positions[rows]
        matched = (begins | (sources >= 0)) & (targets >= 0)
        fit = fits[rows] * np.where(begins, 1.0, fits[rows - 1])
        counts = self.transition_counts
        count = np.where(begins, 0.0, counts[sources, targets] + prior)
        starts = np.nan_to_num(self.initial_probabilities(prior))[targets]
        chances = np.where(begins, starts, self.transition_probabilities(prior)[sources, targets])
        ids = np.array([*self.ids, 0])
        return sequences.Steps(
            ids[sources],
            ids[targets],
            fit * chances,
            fit * (~begins & (counts[sources, targets] > 0)),
            np.where(matched, fit * count / (counts.sum() or np.inf), np.nan),
            np.append(fits[present], np.zeros(begins.sum())),
        )

    def _join(self, kept: int, others: list[int]) -> None:
        """The joined cluster reaches as far as any of its members did."""
        table, members = self._table, [kept, *others]
        centres, weights = self.centres[members], table.weights[members]
        centre = centres[np.argmax(weights)]
        if self._options["centroids"] and weights.any():
            with np.errstate(invalid="ignore"):
                centre = weights @ np.nan_to_num(centres) / (weights @ ~np.isnan(centres))
        _, gaps = measures.match(self._measure, centre[:, None].copy(), np.zeros(1), 0.0, centres)
        if not self._scales:
            table.radii[kept] = np.max(np.nan_to_num(gaps, posinf=0) + table.radii[members])
        table.centres[:, kept], table.weights[kept] = centre, weights.sum()

    def _drop(self, position: int) -> None:
        clusters.drop(self._table, position)

    def _nodes(self) -> list[dict[str, Any]]:
        centres = np.where(np.isnan(self.centres), np.array(None), self.centres).tolist()
        columns = zip(centres, self.weights.tolist(), self.radii.tolist(), strict=True)
        return [dict(zip(("centre", "weight", "radius"), node, strict=True)) for node in columns]

    def _saved(self) -> dict[str, Any]:
        table = {f"clusters_{name}": array for name, array in self._table._asdict().items()}
        return table | {"time": self._time}

    def _restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        saved = clusters.Clusters(*(arrays[f"clusters_{n}"] for n in clusters.Clusters._fields))
        dimensions, room = saved.centres.shape
        blank = clusters.empty(dimensions, room)
        if not (
            [(a.shape, a.dtype) for a in saved] == [(a.shape, a.dtype) for a in blank]
            and clusters.size(saved) == len(self) <= (room if dimensions else 0)
            and (
                not dimensions or (room == self._options["max_clusters"] if self._scales else room)
            )
        ):
            raise ValueError("the clusters do not fit the chain")
        self._table, self._time = clusters.copy(saved, room), float(arrays["time"])

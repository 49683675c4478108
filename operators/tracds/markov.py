"""What every chain offers its user, whichever clusterer drives it."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from oddwatch.operators import checks
from oddwatch.operators.tracds import chain, journal, stored
from oddwatch.operators.tracds.chain import NONE
from oddwatch.operators.tracds.tally import Floats, Tally

MOST_CONTEXTS = 1 << 22
MOST_STEPS = 100_000


class Markov(ABC):
    """Vectors and matrices follow `ids`, which lists the clusters in order of creation."""

    def __init__(
        self, fading: float, prior: float, order: int, contexts: int, max_clusters: int
    ) -> None:
        self._options: dict[str, Any] = {
            "fading": checks.number("fading", fading),
            "prior": checks.number("prior", prior),
            "order": checks.whole("order", order, 1, 2),
            "contexts": checks.whole("contexts", contexts, 1, MOST_CONTEXTS),
            "max_clusters": checks.whole("max_clusters", max_clusters, 2, journal.MOST_CLUSTERS),
        }
        self._tally = Tally(contexts if order == 2 else 0, max_clusters)

    def __len__(self) -> int:
        return len(self._tally)

    def __repr__(self) -> str:
        options = ", ".join(f"{name}={value!r}" for name, value in self._options.items())
        return f"<{type(self).__name__}({options}) with {len(self)} clusters>"

    @property
    @abstractmethod
    def ids(self) -> list[Any]:
        """The clusters, oldest first."""

    @property
    def current(self) -> Any:
        """The cluster of the last point, or None between sequences."""
        position = self._tally.current
        return None if position == NONE else self.ids[position]

    @property
    def transition_counts(self) -> Floats:
        """How often each cluster (row) was followed by each (column), after fading."""
        return self._tally.matrix()[1:]

    @property
    def initial_counts(self) -> Floats:
        """How many sequences began in each cluster, after fading."""
        return self._tally.matrix()[0]

    def transition_probabilities(self, prior: Any = None) -> Floats:
        """First-order estimates. A cluster that was never left, with no prior, stays put.

        `prior` is pseudo-counts: 0 for maximum likelihood, 1 for Laplace, or for Bayes any number,
        a vector by target, or a matrix. The default is the model's own.
        """
        rows = self._estimate(self.transition_counts, prior)
        stuck = np.flatnonzero(~rows.any(axis=1))
        rows[stuck, stuck] = 1.0
        return rows

    def initial_probabilities(self, prior: Any = None) -> Floats:
        """Where sequences begin. All NaN if there is neither a count nor a prior."""
        row = self._estimate(self.initial_counts, prior)
        return row if row.any() else row + np.nan

    def predict_probabilities(self, steps: int = 1, start: Any = None, prior: Any = None) -> Floats:
        """The chance of each cluster, so many steps after the last point or the cluster `start`."""
        steps = checks.whole("steps", steps, 1, MOST_STEPS)
        if not len(self):
            raise ValueError("the model has no clusters to predict")
        position = None if start is None else self._position(start)
        rows = self.transition_probabilities(prior)
        starts = self.initial_probabilities(0 if np.ndim(prior) == 2 else prior)
        starts = np.nan_to_num(starts, nan=1 / len(self))
        return self._tally.ahead(np.vstack([starts, rows]), position, steps)

    def predict(self, steps: int = 1, start: Any = None, prior: Any = None) -> Any:
        """The likeliest cluster so many steps ahead. Of equals, the oldest."""
        return self.ids[int(np.argmax(self.predict_probabilities(steps, start, prior)))]

    def end_sequence(self) -> None:
        """Count no transition into the next point."""
        self._tally.replay(journal.single(journal.BREAK), rows=1)

    def fade(self, halvings: float) -> None:
        """Multiply every count by 2^-halvings."""
        self._tally.replay(journal.single(journal.FADE, amount=checks.number("halvings", halvings)))

    def prune_transitions(self, count: float) -> None:
        """Forget the transitions counted this often or less."""
        self._tally.prune(checks.number("count", count))

    def merge(self, survivor: Any, *absorbed: Any) -> None:
        """Join clusters into the first. Transitions among them become self-transitions."""
        kept, *others = self._positions(survivor, *absorbed)
        self._join(kept, others)
        for gone in sorted(others, reverse=True):
            self._tally.replay(journal.single(journal.MERGE, kept, gone))
            self._drop(gone)
            kept -= gone < kept

    def remove(self, *clusters: Any) -> None:
        """Forget clusters and their transitions. If one is current, the sequence ends."""
        for gone in sorted(self._positions(*clusters), reverse=True):
            self._tally.replay(journal.single(journal.REMOVE, gone))
            self._drop(gone)

    def graph(self) -> dict[str, Any]:
        """Nodes and edges as plain values, for JSON or `networkx.node_link_graph`."""
        ids, counts, chances = self.ids, self.transition_counts, self.transition_probabilities()
        return {
            "directed": True,
            "multigraph": False,
            "nodes": [{"id": id_, **more} for id_, more in zip(ids, self._nodes(), strict=True)],
            "edges": [
                {
                    "source": ids[source],
                    "target": ids[target],
                    "count": float(counts[source, target]),
                    "probability": float(chances[source, target]),
                }
                for source, target in np.argwhere(counts).tolist()
            ],
        }

    def to_dot(self) -> str:
        """The graph in Graphviz's language, with probabilities on the edges."""
        number = {id_: position for position, id_ in enumerate(self.ids)}
        lines = [
            f"  {n} [label={json.dumps(str(id_), ensure_ascii=False)}];"
            for id_, n in number.items()
        ]
        for edge in self.graph()["edges"]:
            ends = f"{number[edge['source']]} -> {number[edge['target']]}"
            lines.append(f'  {ends} [label="{edge["probability"]:.2g}"];')
        return "\n".join(["digraph {", *lines, "}\n"])

    def dump(self) -> bytes:
        """The model as versioned bytes, with a checksum."""
        arrays = {name: getattr(self._tally, name) for name in Tally.ARRAYS} | self._saved()
        return stored.write(self._KIND, self._options, arrays)

    @classmethod
    def load(cls, state: bytes) -> Self:
        """The model that `dump` gave, which goes on exactly as it would have."""
        try:
            kind, options, arrays = stored.read(state)
            if kind != cls._KIND:
                raise ValueError(f"it holds a {kind}")
            model = cls(**options)
            model._tally.restore(arrays)
            model._restore(arrays)
        except stored.DAMAGE as error:
            raise ValueError(f"the state is not the bytes of a {cls._KIND}: {error}") from None
        return model

    def _estimate(self, counts: Floats, prior: Any) -> Floats:
        pseudo = checks.floats("prior", self._options["prior"] if prior is None else prior)
        fits = pseudo.shape in ((), counts.shape[-1:], counts.shape)
        if not (fits and ((pseudo >= 0) & (pseudo <= 1e100)).all()):
            raise ValueError(
                f"prior must be pseudo-counts from 0 up: a number, or of the shape {counts.shape}"
            )
        pseudo = np.broadcast_to(pseudo, counts.shape)
        totals = [array.sum(axis=-1, keepdims=True) for array in (counts, pseudo)]
        return chain.estimate(counts, totals[0], pseudo, totals[1])

    def _position(self, cluster: Any) -> int:
        return self._positions(cluster)[0]

    def _positions(self, *clusters: Any) -> list[int]:
        known = {id_: position for position, id_ in enumerate(self.ids)}
        for cluster in clusters:
            if not isinstance(cluster, int | str | np.integer) or cluster not in known:
                raise ValueError(f"there is no cluster {cluster!r}")
        if len(set(clusters)) < len(clusters):
            raise ValueError("a cluster is named twice")
        return [known[cluster] for cluster in clusters]

    def _check_room(self, clusters: int, advice: str = "") -> None:
        if clusters > (most := self._options["max_clusters"]):
            raise ValueError(f"there would be more than max_clusters={most} clusters{advice}")

    # What a subclass keeps of each cluster follows the chain through the rest.
    _KIND: str

    def _join(self, kept: int, others: list[int]) -> None:  # noqa: B027
        """Called before a merge drops the others."""

    def _nodes(self) -> list[dict[str, Any]]:
        return [{}] * len(self)

    @abstractmethod
    def _drop(self, position: int) -> None: ...

    @abstractmethod
    def _saved(self) -> dict[str, Any]: ...

    @abstractmethod
    def _restore(self, arrays: Mapping[str, np.ndarray]) -> None: ...

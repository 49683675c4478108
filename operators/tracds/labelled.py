"""A chain for any outside clusterer to drive, by the clusterer's own labels."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from oddwatch.operators import checks
from oddwatch.operators.tracds import journal
from oddwatch.operators.tracds.markov import Markov
from oddwatch.operators.tracds.tally import Floats

Label = int | str


def _label(value: Any) -> Label:
    if not isinstance(value, int | str | np.integer):
        raise ValueError(f"a label must be an integer or a string, not {value!r}")
    return str(value) if isinstance(value, str) else int(value)


def _several(labels: Any) -> Iterable[Any]:
    if hasattr(labels, "isna"):  # pandas keeps None as NaN or NA
        labels = labels.to_numpy(object, na_value=None)
    if isinstance(labels, str) or not isinstance(labels, Iterable):
        raise ValueError(f"labels must be a list or the like: write one as [{labels!r}]")
    return labels


class TransitionChain(Markov):
    """The six operations of TRACDS: create, assign, remove, merge, fade and split.

    The options are those of `TRACDS`. A label may be used again once its cluster has gone.
    """

    _KIND = "TransitionChain"

    def __init__(
        self,
        *,
        fading: float = 0.0,
        prior: float = 0.0,
        order: int = 1,
        contexts: int = 4096,
        max_clusters: int = 4096,
    ) -> None:
        super().__init__(fading, prior, order, contexts, max_clusters)
        self._places: dict[Label, int] = {}

    @property
    def ids(self) -> list[Label]:
        return list(self._places)

    def create(self, label: Label) -> None:
        """Add a cluster that has had no point yet."""
        self._add(label, journal.single(journal.CREATE))

    def split(self, parent: Label, child: Label, share: float = 0.5) -> None:
        """Add a cluster that takes a share of the transitions into and out of another."""
        share = checks.number("share", share, most=1)
        self._add(child, journal.single(journal.SPLIT, self._position(parent), amount=share))

    def assign(self, label: Label) -> float:
        """Count a point, creating its cluster if need be. Returns the probability that it had."""
        return float(self.update([_label(label)])[0])

    def update(self, labels: Iterable[Label | None]) -> Floats:
        """`assign` for many points. None ends a sequence, and its probability is NaN."""
        entries: list[tuple[int, int, int, float]] = []
        new: dict[Label, int] = {}
        for value in _several(labels):
            if value is None:
                entries.append((journal.BREAK, 0, 0, 0.0))
                continue
            label = _label(value)
            place = self._places.get(label, new.get(label))
            if place is None:
                place = new[label] = len(self._places) + len(new)
                self._check_room(place + 1)
                entries.append((journal.CREATE, 0, 0, 0.0))
            entries.append((journal.ASSIGN, place, 0, self._options["fading"]))
        self._places |= new
        rows = len(entries) - len(new)
        return self._tally.replay(np.array(entries, journal.ENTRY), self._options["prior"], rows)[1]

    def retain(self, labels: Iterable[Label]) -> None:
        """Remove every cluster but these, for a clusterer that does not say what it drops."""
        if gone := self._places.keys() - set(_several(labels)):
            self.remove(*gone)

    def _add(self, label: Label, entry: np.ndarray) -> None:
        if (label := _label(label)) in self._places:
            raise ValueError(f"there is already a cluster {label!r}")
        self._check_room(len(self) + 1)
        self._places[label] = len(self)
        self._tally.replay(entry)

    def _drop(self, position: int) -> None:
        labels = self.ids
        del labels[position]
        self._places = {label: place for place, label in enumerate(labels)}

    def _saved(self) -> dict[str, Any]:
        return {"labels": json.dumps(self.ids)}

    def _restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        labels = json.loads(arrays["labels"].item())
        self._places = {_label(label): place for place, label in enumerate(labels)}
        if not len(labels) == len(self._places) == len(self):
            raise ValueError("the labels do not fit the chain")

"""What the detector gives back."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oddwatch.operators.events import Event


class Rise(NamedTuple):
    """A key with an open incident has become more unusual than at any time since it had none."""

    row: int
    key: str
    time: float
    per_month: float  # how often a healthy key with this many fields goes this far


@dataclass(slots=True)
class Results:
    events: list[Event]
    rises: list[Rise]  # in the order of their rows; `silent` and `limit` have none
    evidence: list[dict[str, Any]]  # for each `open` and `closed` event, if that was asked for
    refused: list[
        tuple[int, str]
    ]  # a row, and why; a known key's is refused only in its new fields
    late: int  # readings
    slots: NDArray[np.int64]  # of each row's key; -1 if refused
    # Empty unless scores were asked for:
    outcomes: NDArray[np.void]  # a `pipeline.OUTCOME` for each row
    bands: NDArray[np.void]  # a `pipeline.BAND` for each reading, with NaN edges in warm-up

    @property
    def score(self) -> NDArray[np.float64]:
        return self.outcomes["score"]

    @property
    def alert(self) -> NDArray[np.bool_]:
        return self.outcomes["alert"]

    @property
    def in_incident(self) -> NDArray[np.bool_]:
        return self.outcomes["in_incident"]


@dataclass(frozen=True, slots=True)
class Status:
    warming_up: int  # series
    ready: int
    open_incidents: int
    keys_in_incident: list[str]


class RowsRefused(ValueError):
    """Some rows found no room. The others were processed, and `events` holds what they caused."""

    def __init__(self, results: Results) -> None:
        row, cause = results.refused[0]
        super().__init__(
            f"{len(results.refused)} rows were refused, the first being {row}: {cause}"
        )
        self.events = results.events

"""How each fold's weights do on the families that they have not seen."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from training import running
from training.examples import MARGINS, Example
from training.fitting import Weights
from training.picking import MONTH, UNJUDGED

YOUNG = 14 * 86400.0
COLUMNS = {
    "labelled": "F1, labelled",
    "planted": "Planted in real series",
    "battered": "After a violent fault",
    "certain": "Generated faults",
    "healthy": "Incidents a month, real",
    "textbook": "In 100,000, generated",
}


def _figure(example: Example, opened: np.ndarray) -> tuple[float, float]:
    """A numerator and a denominator."""
    if example.group == "healthy":
        grown = example.times - example.times[0] - YOUNG
        return opened[grown > 0].sum(), max(grown[-1], 0) / MONTH
    if example.group == "textbook":
        return opened.sum(), len(opened) / 1e5
    after, false = 0 if example.group == "labelled" else MARGINS[1], opened.copy()
    false[:UNJUDGED] = False
    for first, last in example.faults:
        false[first : last + after + 1] = False
    found = [
        opened[first : last + after + 1].any()
        for first, last in example.faults
        if first >= UNJUDGED
    ]
    if example.group == "labelled":
        return (2 * sum(found) / (sum(found) + len(found) + false.sum()), 1) if found else (0, 0)
    return sum(found), len(found)


def print_header() -> None:
    print("| Without |", " | ".join(COLUMNS.values()), "|")
    print("|---" * (len(COLUMNS) + 1) + "|")


def print_row(name: str, examples: Sequence[Example], folds: Sequence[Weights]) -> None:
    """Each figure is a mean over families."""
    sums: dict[str, dict[str, np.ndarray]] = defaultdict(lambda: defaultdict(lambda: np.zeros(2)))
    for each in examples:
        if each.group in COLUMNS:
            opened = running.run(folds[each.fold], each.times, each.values).rows["opened"] > 0
            sums[each.group][each.family] += _figure(each, opened)
    means = (
        np.mean(
            [
                part / whole
                for part, whole in sums[group].values()
                if whole > 3 * (group == "healthy")
            ]
        )
        for group in COLUMNS
    )
    print(f"| {name} |", " | ".join(f"{mean:.3g}" for mean in means), "|", flush=True)

"""python -m training [--folds FOLDER] [--ablate]

Fits the shipped weights, from the public data in ODDWATCH_DATA and from generated series.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # so that sums keep their order

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from oddwatch.operators.views import catalogue, joint, weighing
from training import calibration, examples, fitting, network, picking, running
from training.examples import Example
from training.fitting import Bar, Weights

SEED = 0
SERIES_BAR = Bar(bar=-2.0, by_pace=0.45, by_youth=1.3, slope=1.0)
JOINT_BAR = Bar(bar=0.0, by_pace=0.3, by_youth=1.0, slope=1.0)
ABLATIONS = {
    "LR-KDE": ("level_surprise", "error_surprise"),
    "TRACDS": ("shape_1", "shape_4", "shape_16", "succession", "order"),
    "cycles": ("daily", "daily_4", "weekly", "unseen_hour"),
}


def with_fields_run(keys: Sequence[Example], folds: Sequence[Weights]) -> list[Example]:
    def run(key: Example) -> Example:
        rows = [
            running.run(folds[key.fold], key.times, column.copy()).rows for column in key.values.T
        ]
        return key._replace(values=np.stack(rows, axis=1))

    return list(map(run, keys))


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--folds", type=Path, help="also keep the weights of each fold here")
    parser.add_argument("--ablate", action="store_true", help="also fit without each model")
    options = parser.parse_args()
    if "ODDWATCH_DATA" not in os.environ:
        sys.exit("Set ODDWATCH_DATA to the folder of public data sets.")
    data, lanes = Path(os.environ["ODDWATCH_DATA"]), catalogue.LANES

    series = examples.examples(data, SEED)
    picks = fitting.gather(lanes, series, SERIES_BAR, SEED)
    folds = fitting.fit_folds(lanes, picks, SERIES_BAR, SEED)
    keys = with_fields_run(examples.keys(data, SEED), folds)
    key_picks = fitting.gather(joint.LANES, keys, JOINT_BAR, SEED)
    for name, each, picked, bar in (
        ("series", lanes, picks, SERIES_BAR),
        ("joint", joint.LANES, key_picks, JOINT_BAR),
    ):
        np.save(
            weighing.path_of(name), bar.set_in(network.fit(each, picking.lessons(picked), SEED))
        )
        if options.folds:
            fitted = folds if name == "series" else fitting.fit_folds(each, picked, bar, SEED)
            np.save(options.folds / f"{name}.npy", np.concatenate(fitted))

    calibration.print_header()
    calibration.print_row("nothing", series, folds)
    for name, measures in ABLATIONS.items() if options.ablate else ():
        without = [lanes.index[measure] for measure in measures]
        calibration.print_row(
            name, series, fitting.fit_folds(lanes, picks, SERIES_BAR, SEED, without)
        )


if __name__ == "__main__":
    main()

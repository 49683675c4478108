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
from training import calibration, courses, examples, fitting, running
from training.examples import Example
from training.fitting import Weights

SEED = 0
ABLATIONS = {
    "LR-KDE": ("level_surprise", "error_surprise"),
    "TRACDS": ("shape_1", "shape_4", "shape_16", "succession", "order"),
    "cycles": ("daily_4", "daily_16", "daily_change", "weekly", "unseen_hour"),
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
    picks = fitting.gather(lanes, series, courses.SERIES, SEED)
    folds = fitting.fit_folds(lanes, picks, courses.SERIES, SEED)
    keys = with_fields_run(examples.keys(data, SEED), folds)
    key_picks = fitting.gather(joint.LANES, keys, courses.JOINT, SEED)
    for name, each, picked, taught in (
        ("series", lanes, picks, courses.SERIES),
        ("joint", joint.LANES, key_picks, courses.JOINT),
    ):
        np.save(weighing.path_of(name), fitting.fit(each, picked, taught, SEED))
        if options.folds:
            fitted = folds if name == "series" else fitting.fit_folds(each, picked, taught, SEED)
            np.save(options.folds / f"{name}.npy", np.stack(fitted))

    calibration.print_header()
    calibration.print_row("nothing", series, folds)
    for name, measures in ABLATIONS.items() if options.ablate else ():
        without = [lanes.index[measure] for measure in measures]
        fitted = fitting.fit_folds(lanes, picks, courses.SERIES, SEED, without)
        calibration.print_row(name, series, fitted)


if __name__ == "__main__":
    main()

"""python -m benchmarks.detection.fold FOLDER NUMBER ARGUMENTS...

The command line, with the weights of one fold from `python -m training --folds FOLDER`. A family
that `training.examples.FOLD_OF` gives this number took no part in fitting them.
"""

import sys
from pathlib import Path

import numpy as np

from oddwatch.cli import main
from oddwatch.operators.views import weighing

folder, number = Path(sys.argv.pop(1)), int(sys.argv.pop(1))
weighing.shipped = lambda name: np.load(folder / f"{name}.npy")[number]
main()

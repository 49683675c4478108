"""Kernels index without checks, so they are run once with them. That compiles them afresh."""

import os
import subprocess
import sys

from tests.commands import ROOT

PROGRAM = """
import numpy as np
from oddwatch import Detector
from tests.series import plant
from training import signals

detector = Detector(emit_ongoing=True, high_limit=25, false_alarms_per_month=30)
events = detector.update(*plant())
rng = np.random.default_rng(0)
for family in signals.TEXTBOOK | signals.AWKWARD:
    times, values = signals.healthy(family, 12_000, 300.0, 1000)
    wild = rng.integers(len(times), size=(2, 20))
    values[wild[0]] = rng.choice([1e308, -1e308, 0.0, 1e-300], 20)
    times[wild[1]] = rng.choice([0.0, -1e18, 1e18], 20)
    events += detector.update(family, times, {"a": values, "b": values[::-1]})
    events += detector.forget(family)
print(len(events))
"""


def test_no_kernel_reaches_outside_an_array(tmp_path):
    checked = os.environ | {
        "NUMBA_BOUNDSCHECK": "1",
        "NUMBA_CACHE_DIR": str(tmp_path),
        "NUMBA_OPT": "1",
    }
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM], cwd=ROOT, env=checked, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()[-2000:]
    assert int(done.stdout) > 1000

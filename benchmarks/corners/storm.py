"""Prints the library's CPU µs for a quiet reading and for one in a storm.

It is a script, so that it runs against any checkout. Its argument is the number of keys, and its
input is their values, step by step.
"""

import sys
import time

import numpy as np

from oddwatch import Detector

WARM_UP_STEPS, BATCH_STEPS = 600, 10


def microseconds(values: np.ndarray) -> float:
    detector, count = Detector(), values.shape[1]
    keys, began = [f"sensor-{key}" for key in range(count)] * BATCH_STEPS, 0.0
    for step in range(0, len(values) - BATCH_STEPS + 1, BATCH_STEPS):
        if step == WARM_UP_STEPS:
            began = time.process_time()
        times = 1.7e9 + 300.0 * np.arange(step, step + BATCH_STEPS).repeat(count)
        detector.update(keys, times, values[step : step + BATCH_STEPS].ravel())
    return 1e6 * (time.process_time() - began) / ((step + BATCH_STEPS - WARM_UP_STEPS) * count)


if __name__ == "__main__":
    quiet = np.frombuffer(sys.stdin.buffer.read()).reshape(-1, int(sys.argv[1])).copy()
    stormy = quiet[: WARM_UP_STEPS + 100].copy()  # before the spikes are learned as usual
    stormy[WARM_UP_STEPS::10] += 50 * quiet.std(axis=0)
    print(microseconds(quiet), microseconds(stormy))

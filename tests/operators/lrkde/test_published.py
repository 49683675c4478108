"""The reference that the benchmarks compare with is the algorithm of the paper."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from benchmarks.lrkde.published import Published, merge_error, objective

VALUES, TIMES = np.random.default_rng(0).normal(5, 2, 600), np.arange(600.0)


def bell(x, centres, h):
    return 0.75 * np.maximum(1 - ((x[:, None] - centres) / h) ** 2, 0)


def test_one_bin_with_room_for_all_is_the_naive_estimate_of_the_window():
    model = Published(1000, 1, 199.5, False)
    model.update(VALUES, TIMES)
    x, held = np.linspace(-2, 12, 50), VALUES[-200:]
    h = math.sqrt(5) * held.std() * 200**-0.2
    assert_allclose(model.pdf(x), bell(x, held, h).mean(1) / h, atol=1e-9)


def test_bin_vectors_give_equation_4_after_merging_and_expiry():
    model = Published(50, 4, 300.0, False)
    model.update(VALUES, TIMES)
    assert np.all(np.diff(model.kernels["arrival"][model.time_list[: model.size]]) >= 0)
    for b in range(model.bin_count):
        kernels = model.kernels[model.kernel_set[slice(*model.extent(b))]]
        gaps = np.diff(kernels["centre"]).var() if len(kernels) > 1 else 0
        naive = len(kernels) * (gaps + kernels["weight"].var())
        assert objective(model.bins[b], *model.ends(b)) == pytest.approx(naive, abs=1e-6)


def test_the_merge_error_is_the_integral():
    x = np.linspace(-3, 4, 20_001)
    difference = bell(x, np.array([0, 0.9, 0.6]), 1.5) @ [1, 2, -3]
    assert merge_error(1.0, 2.0, 0.9, 1.5) == pytest.approx(np.trapezoid(difference**2, x), 1e-4)

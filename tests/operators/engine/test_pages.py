import copy

import numpy as np
import pytest

from oddwatch.operators.engine.pages import Growing

RECORD = np.dtype([("number", "i8"), ("rest", "u1", (5000,))])


@pytest.mark.parametrize("history", ["plain", "viewed", "copied"])
def test_growing_keeps_the_records_and_adds_blank_ones(history):
    table, views = Growing(RECORD), []
    for count in (4, 8, 300, 301):
        before = len(table.records)
        if history == "viewed":
            views.append(table.records["number"])
        elif history == "copied":
            table = copy.deepcopy(table)
        table.grow(count)
        assert table.records["number"].tolist() == [*range(before), *[0] * (count - before)]
        table.records["number"] = range(count)
    assert all(view.tolist() == list(range(len(view))) for view in views)

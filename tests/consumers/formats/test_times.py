"""Spellings of a time."""

from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oddwatch.consumers.formats.mapping.times import TimeReader
from oddwatch.consumers.formats.settings import ReadingSettings
from oddwatch.consumers.formats.table import Column

T = 1768309200  # 2026-01-13 13:00 UTC


def seconds(cells, **options):
    column = Column.of("t", np.arange(len(cells)), cells)
    return TimeReader(ReadingSettings(**options)).read(column)


@pytest.mark.parametrize(
    "cell",
    [
        *("2026-01-13_13-00-00", "2026-01-13-13.00.00.000000", "20260113_130000"),
        *("2026-01-13 14:00:00 +0100 CET", "2026-01-13T14:00+01:00[Europe/Berlin]"),
        *("2026-01-13T13:00:00.000Z+0000", "2026年1月13日 13時00分", "13/Jan/2026:09:30:00 -0330"),
        *("Tue Jan 13 08:00:00 EST 2026", "mar. 13 janv. 2026 13:00", "Jan 13, 2026 1:00 PM"),
        *((T + 11644473600) * 10**7, (T + 62135596800) * 10**7),
    ],
)
def test_one_moment(cell):
    assert seconds([cell]) == [T]


def test_letters_that_several_zones_use_need_the_setting():
    assert np.isnan(seconds(["2026-01-13 21:00:00 CST"]))
    assert seconds(["2026-01-13 21:00:00 CST"], time_zone="Asia/Shanghai") == [T]


@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    st.datetimes(datetime(1900, 1, 1), datetime(2200, 1, 1)),
    st.sampled_from([None, UTC, timezone(timedelta(hours=-3.5))]),
    st.integers(0, 31),
    st.sampled_from("0369 -:TZ+é\n"),
)
def test_a_column_reads_as_its_cells_do_among_others(moment, zone, place, mark):
    text = moment.replace(tzinfo=zone).isoformat()
    cells = [text, text[:place] + mark + text[place + 1 :]]
    np.testing.assert_array_equal(seconds(cells), seconds([*cells, None])[:2])

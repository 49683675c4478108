import numpy as np
import pytest

from oddwatch.report import traces

COUNT = 60_000
RANDOM = np.random.default_rng(0)
SERIES = RANDOM.choice(3, COUNT, p=[0.9, 0.099, 0.001])
TIMES = np.arange(COUNT, dtype=float)
VALUES = RANDOM.normal(size=COUNT)
ALARMS = np.zeros(COUNT)
ALARMS[np.flatnonzero(SERIES == 0)[[1000, 20_000, 45_000]]] = 5, 9, 7


@pytest.fixture(autouse=True)
def little_room(monkeypatch):
    monkeypatch.setattr(traces, "ALL_POINTS", 600)
    monkeypatch.setattr(traces, "PENDING_POINTS", 100)
    monkeypatch.setattr(traces, "CLOSE_UPS", 2)


def gathered(batch):
    kept = traces.Traces()
    for first in range(0, COUNT, batch):
        series, times, values, alarms = (
            column[first : first + batch] for column in (SERIES, TIMES, VALUES, ALARMS)
        )
        kept.add(
            series,
            times,
            values,
            low=values - 1,
            high=values + 1,
            score=values,
            key_score=values,
            alarm=alarms,
        )
    return kept.finish()


@pytest.mark.parametrize("batch", [37, 5000, COUNT])
def test_few_points_hold_every_reading_and_its_extremes(batch):
    for number, points in enumerate(gathered(batch)):
        assert len(points["count"]) <= 200 + 2 * (2 * traces.CLOSE_UP_READINGS + 2)
        runs = np.split(VALUES[number == SERIES], np.cumsum(points["count"])[:-1])
        assert list(map(len, runs)) == points["count"].tolist()
        assert list(map(min, runs)) == points["least"].tolist()
        assert list(map(max, runs)) == points["most"].tolist()


@pytest.mark.parametrize("batch", [37, 5000, COUNT])
def test_the_strongest_incidents_keep_every_reading_around_them(batch):
    points, times = gathered(batch)[0], TIMES[SERIES == 0]
    reach = traces.CLOSE_UP_READINGS
    alone = set(points["start"][points["count"] == 1])
    assert alone >= {
        *times[20_000 - reach : 20_001 + reach],
        *times[45_000 - reach : 45_001 + reach],
    }
    assert times[1000] not in alone

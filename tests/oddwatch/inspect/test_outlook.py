import numpy as np
import pytest

from oddwatch import Detector
from oddwatch.consumers.errors import Failure
from oddwatch.inspect import outlook
from tests.commands import oddwatch

TIMES = 1767225600 + 600.0 * np.arange(10 * 144)
KEY = "tank[red]\x1b"


@pytest.fixture(scope="module")
def detector():
    level = np.random.default_rng(0).normal(np.linspace(50, 80, len(TIMES)), 0.5)
    detector = Detector(high_limit=86)
    detector.update(KEY, TIMES, {"level": level, "new": np.where(TIMES[-9] < TIMES, level, np.nan)})
    return detector


def test_it_charts_the_fields_that_are_ready_and_says_when_the_limit_is_reached(detector, capsys):
    outlook.show(outlook.forecasts(detector, KEY, None, 3 * 86400))
    shown, said = capsys.readouterr()
    assert shown.startswith("tank[red]\\x1b level")
    assert "86 ┤╌" in shown
    assert "should reach the high limit of 86 at about 2026-01-1" in shown
    assert "'new'" in said and "warming up" in said
    outlook.show(outlook.forecasts(detector, KEY, "level", 1))
    assert "not expected to reach the high limit of 86" in capsys.readouterr().out


def test_what_cannot_be_forecast_is_named(detector):
    for key, field, words in (
        (KEY, "new", "warming up"),
        (KEY, "x", "has no field"),
        ("b", None, "No key"),
    ):
        with pytest.raises(Failure, match=words):
            outlook.forecasts(detector, key, field, 60)
    assert "7d at most" in oddwatch("forecast", "a", "--for", "8d", status=2)[1]

import pytest

from oddwatch import Detector
from oddwatch.inspect import peers, view
from tests import plant

SHOWN_KEY = "</script><script>alert(1)</script>\"'\\n\\x1b[31m[bold]\\x9b\\u202e"


@pytest.fixture(scope="module")
def detector():
    return plant.feed(Detector(), plant.rows())


@pytest.fixture(autouse=True)
def plain_terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    monkeypatch.delenv("FORCE_COLOR", raising=False)


def test_a_key_shows_its_regimes_and_what_comes_next(detector, capsys):
    view.show_key(detector.inspect("press"))
    shown = " ".join(capsys.readouterr().out.split())
    assert "#1 140 25% 7 readings #2 (100%)" in shown
    assert "now in #4; stays with a chance of 86%; else goes to #1 (100%)" in shown
    view.show_key(detector.inspect("new"))
    assert "warming up: 40 of" in capsys.readouterr().out


def test_regimes_that_lie_close_together_get_different_names(capsys):
    detector, levels = Detector(), [31.0] * 9 + [32.0] * 9 + [32.002] * 9 + [33.0] * 9
    detector.update("valve", range(36 * 50), levels * 50)
    view.show_key(detector.inspect("valve"))
    assert "32 (25%), 32.002 (25%)" in capsys.readouterr().out


def test_hostile_names_stay_text_in_every_view(detector, capsys):
    ranked = peers.ranking([detector])[0] | {"key": plant.HOSTILE_KEY, "field": plant.HOSTILE_FIELD}
    for show, shown in (
        (view.show_key, detector.inspect(plant.HOSTILE_KEY)),
        (view.show_listing, peers.listing([detector])),
        (view.show_ranking, [ranked]),
    ):
        show(shown)
        output = capsys.readouterr().out
        assert SHOWN_KEY in output and "<img src=x onerror=alert(2)>[/x]\\x1b]0;" in output
        assert output.replace("\n", "").isprintable()

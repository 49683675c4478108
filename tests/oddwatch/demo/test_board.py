from datetime import UTC, datetime

import pytest
from rich.console import Console

from oddwatch.demo.board import GRACE_SECONDS, Board
from oddwatch.demo.plant import FAN, PUMP, Fault, Moment, Trouble
from oddwatch.demo.view import screen

SPIKE = Fault(PUMP, Trouble.SPIKE, 1000.0, 1001.0)


def event(time=1000.0, **changes):
    stamp = datetime.fromtimestamp(time, UTC).isoformat()
    usual = {"id": "a", "status": "open", "kind": "value", "key": PUMP.key, "reason": "too hot"}
    return usual | {"time": stamp} | changes


def shown(board, width=80, height=24):
    console = Console(width=width, color_system=None)
    with console.capture() as capture:
        console.print(screen(board, "127.0.0.1:12345", width, height))
    return capture.get()


@pytest.fixture
def board():
    board = Board()
    board.add_moment(Moment(SPIKE.start, {PUMP: 90.0}, SPIKE))
    return board


def test_a_fault_is_found_once_however_many_incidents_it_opens(board):
    board.add_event(event())
    board.add_event(event(id="b", kind="transition"))
    assert (board.planted, board.found, board.unplanted) == (1, 1, 0)
    assert "found  too hot" in shown(board)


@pytest.mark.parametrize(
    "other",
    [event(999.0), event(1002.0 + GRACE_SECONDS), event(key=FAN.key), event(kind="silent")],
)
def test_an_incident_that_no_fault_explains_is_a_false_alarm(board, other):
    board.add_event(other)
    assert (board.found, board.unplanted) == (0, 1)
    assert "nothing planted" in shown(board)


def test_a_fault_without_an_incident_is_shown_as_missed(board):
    assert "missed" not in shown(board)
    board.add_moment(Moment(SPIKE.end + GRACE_SECONDS + 1, {}, None))
    assert "missed" in shown(board)


def test_a_sensor_is_marked_while_its_incident_is_open(board):
    board.add_event(event())
    assert "INCIDENT" in shown(board)
    board.add_event(event(status="closed"))
    assert "INCIDENT" not in shown(board)


def test_a_visitors_key_is_shown_as_text_and_is_no_false_alarm(board):
    board.add_event(event(key="[red]\x1b[2J"))
    assert board.unplanted == 0
    assert r"[red]\x1b[2J" in shown(board)


def test_a_fault_is_still_found_after_a_flood_of_other_incidents(board):
    for index in range(1000):
        board.add_event(event(key=f"visitor-{index}"))
    board.add_event(event())
    assert (board.found, board.unplanted) == (1, 0)
    assert "found  too hot" in shown(board)


@pytest.mark.parametrize(("width", "height"), [(80, 22), (40, 22), (200, 61)])
def test_the_screen_fills_the_terminal_exactly(board, width, height):
    for index in range(40):
        board.add_event(event(key=f"visitor-{index}", reason="long " * 50))
    assert len(shown(board, width, height).splitlines()) == height

"""The text of `active_when`."""

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oddwatch.operators.settings import DetectionSettings
from oddwatch.operators.states.conditions import parse


@pytest.mark.parametrize(
    ("text", "comparisons", "choices"),
    [
        ("rpm>100", [("rpm", ">", 100.0)], (1,)),
        (" state = RUNNING ", [("state", "=", "running")], (1,)),
        ("'motor speed' >= -1.5e2", [("motor speed", ">=", -150.0)], (1,)),
        (
            'drive.on == true AND mode != "a or b"',
            [("drive.on", "==", 1), ("mode", "!=", "a or b")],
            (3,),
        ),
        ("a < 1 or b < 2 and c < 3", [("a", "<", 1), ("b", "<", 2), ("c", "<", 3)], (1, 6)),
    ],
)
def test_what_is_read(text, comparisons, choices):
    assert parse(text)[1:] == (tuple(comparisons), choices)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "rpm",
        "rpm >",
        "rpm > fast",
        "1 < rpm < 5",
        "a = 1 b c = 2",
        "(a > 1)",
        "exit() > 1",
        "a = 'b",
    ],
)
def test_anything_else_is_a_bad_setting(text):
    with pytest.raises(ValueError, match=r"is not a condition|compares numbers"):
        msgspec.convert({"overrides": [{"active_when": text}]}, DetectionSettings)


@given(
    st.lists(st.sampled_from(["a", "1", ">", "=", "!", " ", "'", '"', " and ", " or ", "\0", "é"]))
)
def test_any_text_is_read_or_refused(parts):
    try:
        condition = parse("".join(parts))
    except ValueError:
        return
    assert sum(condition.choices) == 2 ** len(condition.comparisons) - 1


def test_a_limit_that_crosses_an_inherited_one_is_refused():
    crossing = {"high_limit": 10, "overrides": [{"key": "tank-1", "low_limit": 20}]}
    with pytest.raises(ValueError, match=r"\(20\) is above high_limit \(10\) for the key 'tank-1'"):
        msgspec.convert(crossing, DetectionSettings)
    crossing["overrides"].append({"key": "tank-*", "high_limit": 30})
    assert msgspec.convert(crossing, DetectionSettings).high_limit == 10

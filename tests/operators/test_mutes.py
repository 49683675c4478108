"""The rulebook's patterns and calendars, against the plain way of working them out."""

import calendar
from datetime import UTC, datetime, timedelta
from fnmatch import fnmatchcase

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oddwatch.operators.matching import Matcher
from oddwatch.operators.rules import MUTED, MUTED_AND_LEARNED, WATCHED, Rulebook, muting
from oddwatch.operators.settings import DetectionSettings

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def book_of(*mutes):
    return Rulebook(msgspec.convert({"mutes": mutes}, DetectionSettings))


def effect(book, moment, key="k"):
    index = book.find(key, "value")
    return muting(book.rules[index], book.mutes, (moment - EPOCH).total_seconds(), 0.0)


@given(st.lists(st.tuples(st.text("ab*?[]", max_size=4), st.sampled_from(["*", "x", "y*"]))))
def test_the_index_finds_what_trying_each_pattern_finds(pairs):
    matcher = Matcher(pairs)
    for key in ("", "a", "ab", "ba", "aab", "a[b]"):
        for field in ("x", "yz"):
            assert list(matcher.find(key, field)) == [
                place
                for place, (keys, fields) in enumerate(pairs)
                if (key == keys or fnmatchcase(key, keys)) and fnmatchcase(field, fields)
            ]


@pytest.mark.parametrize("year", [1900, 2000, 2027, 2028])
def test_a_month_end_job_is_muted_into_the_next_month(year):
    book = book_of({"start": "22:00", "end": "04:00", "days": ["last", 15, 30]})
    for days in range(366):
        day = datetime(year, 1, 1, tzinfo=UTC) + timedelta(days)
        wanted = day.day in (15, 30, calendar.monthrange(day.year, day.month)[1])
        found = [effect(book, day + timedelta(hours=hours)) for hours in (21, 23, 27, 28)]
        assert found == [WATCHED, MUTED * wanted, MUTED * wanted, WATCHED]


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(1, 8), st.booleans())))
def test_the_strongest_of_overlapping_mutes_holds(periods):
    def hour(number):
        return EPOCH + timedelta(hours=number)

    book = book_of(*({"start": hour(s), "end": hour(s + n), "learn": on} for s, n, on in periods))
    for now in range(-1, 40):
        effects = [MUTED_AND_LEARNED if on else MUTED for s, n, on in periods if s <= now < s + n]
        assert effect(book, hour(now)) == max(effects, default=WATCHED)


@given(st.lists(st.tuples(st.integers(0, 23), st.integers(1, 24), st.booleans()), max_size=8))
def test_the_strongest_of_daily_mutes_holds_round_the_clock(periods):
    book = book_of(
        *(
            {"start": f"{s:02}:00", "end": f"{(s + n) % 24:02}:00", "learn": on}
            for s, n, on in periods
        )
    )
    for now in (hour + part for hour in range(24) for part in (0, 0.5, 0.9999)):
        effects = [MUTED_AND_LEARNED if on else MUTED for s, n, on in periods if (now - s) % 24 < n]
        assert effect(book, EPOCH + timedelta(hours=now)) == max(effects, default=WATCHED)


@given(st.lists(st.sets(st.tuples(st.text("ab*", max_size=2), st.sampled_from("*xy")))))
def test_mutes_that_come_and_go_leave_nothing_behind(rounds):
    book = book_of()
    for pairs in rounds:
        book.mute(pairs)
        for key in ("a", "ab", "ba"):
            assert book.is_muted_now(key, "x") == bool(Matcher(pairs).find(key, "x"))


def test_a_mute_from_now_on_holds_at_any_time_until_it_is_taken_away():
    book = book_of()
    book.mute([("line-3-*", "*")])
    assert [effect(book, EPOCH, key) for key in ("line-3-a", "line-4-a")] == [MUTED, WATCHED]
    book.mute([])
    assert effect(book, EPOCH, "line-3-a") == WATCHED


@pytest.mark.parametrize("day", [0, 32, "first"])
def test_a_day_that_does_not_exist_is_refused(day):
    with pytest.raises(ValueError, match="days"):
        book_of({"start": "22:00", "end": "04:00", "days": [day]})

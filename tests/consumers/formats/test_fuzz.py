"""No input crashes a decoder, vanishes, or changes how its neighbours are read."""

import json
import math
import os
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pytest
from confluent_kafka import Message
from hypothesis import given, settings
from hypothesis import strategies as st

from oddwatch.consumers.formats import Decoder, Undecided
from oddwatch.consumers.formats.inference import account
from oddwatch.consumers.formats.mapping.times import MAX_SECONDS, TimeReader
from oddwatch.consumers.formats.settings import ReadingSettings
from oddwatch.consumers.formats.table import Column
from tests.rows import NOW, rows_of

fuzz = settings(max_examples=int(os.environ.get("FUZZ", 100)), derandomize=True, deadline=None)

NAMES = st.sampled_from(
    ["id", "sensor", "time", "t", "v", "w", "v.w", "value", "metric", "channel", "", "dev", "name",
     "tags", "fields", "data", "payload", "topic", "schema", "type", "field", "device", "q",
     "specversion", "source", "Messages", "Payload", "MessageType", "Value", "metrics", "seq", "bn",
     "n", "bt", "alias", "resourceMetrics", "after", "op", "dsnames", "fcnt", "eui", "date"]
)  # fmt: skip
WORDS = st.sampled_from(
    ["2026-01-01T00:00:00.0000005Z", "2026-01-01 00:00:00", "2026-01-01", "12", "on", "true",
     "bytes", "struct", '{"v": 1}', "[", "AQ==", 1767225600, "ua-data", "13/01/2026",
     "12:00", "Good", "org.apache.kafka.connect.data.Decimal"]
)  # fmt: skip
ATOMS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3) | WORDS
CELLS = st.recursive(ATOMS, lambda c: st.lists(c) | st.dictionaries(NAMES, c), max_leaves=4)
OBJECTS = st.dictionaries(NAMES, CELLS, max_size=5)
SCHEMAS = st.fixed_dictionaries(
    {"type": st.sampled_from(["bytes", "struct", "array", "map"]), "name": WORDS, "field": NAMES},
    optional={
        "parameters": st.fixed_dictionaries({"scale": ATOMS}),
        "fields": CELLS,
        "items": CELLS,
        "values": CELLS,
    },
)
SHAPES = st.recursive(
    OBJECTS | CELLS,
    lambda inner: st.one_of(
        st.lists(inner, max_size=3),
        st.fixed_dictionaries({"schema": SCHEMAS | CELLS, "payload": inner}),
        st.fixed_dictionaries(
            {"topic": st.just("a"), "payload": inner.map(json.dumps), "id": ATOMS}
        ),
        st.fixed_dictionaries({"name": ATOMS, "tags": OBJECTS, "fields": OBJECTS, "time": ATOMS}),
        st.builds(lambda outer, items: outer | {"data": items}, OBJECTS, st.lists(inner)),
    ),
    max_leaves=3,
)
JSON = SHAPES.map(lambda value: json.dumps(value).encode())
TOKENS = [*'m,, ==\\"\n\r#é', "m v=1", "m,id=a ", "time", "id", "1", "-2.5e3", "9i", "t", "9" * 20]
LINES = st.lists(st.sampled_from(TOKENS), max_size=12).map(lambda parts: "".join(parts).encode())
NOISE = st.binary(max_size=12)


def check(values, keys, **options):
    messages = [Message(value=v, key=keys[at % len(keys)]) for at, v in enumerate(values)]
    decoder = Decoder(ReadingSettings(**options))
    try:
        # A tentative choice may change once. Under one mapping, each record is read on its own.
        together = [decoder.decode(messages, NOW) for _ in range(2)][-1]
    except Undecided:
        return
    apart = [decoder.decode([message], NOW) for message in messages]
    rows = rows_of(together.readings)
    assert rows == [row for one in apart for row in rows_of(one.readings)]
    assert together.rejects == [
        reject._replace(index=index) for index, one in enumerate(apart) for reject in one.rejects
    ]
    others = [each.index for each in together.rejects + together.skips]
    assert {*together.sources, *others} == set(range(len(values)))
    for key, time, cells in rows:
        assert key.encode() and math.isfinite(time)
        assert len(dict(cells)) == len(cells) > 0
        assert all(math.isfinite(value) for _, value in cells)


@pytest.mark.parametrize("options", [{}, {"key": ("@key", "id"), "time": "t", "batch": "data"}])
@fuzz
@given(st.lists(JSON | JSON | NOISE, max_size=5), JSON | NOISE)
def test_json_of_any_shape(options, values, key):
    check(values, [b"k", key], **options)


@pytest.mark.parametrize("options", [{}, {"key": ("id",)}])
@fuzz
@given(st.lists(LINES | LINES | NOISE, max_size=6))
def test_line_protocol(options, values):
    check(values, [None], format="line", **options)


@fuzz
@given(st.lists(st.binary(min_size=7, max_size=9), max_size=6))
def test_doubles(values):
    check(values, [b"k"], format="double")


@fuzz
@given(
    st.datetimes(datetime(1970, 1, 1), datetime(2068, 1, 1)),
    st.sampled_from(["%d/%m/%Y %H:%M", "%m/%d/%y %I:%M:%S %p", "%H:%M:%S,%f %d %b %Y", "%Y%j %H"]),
)
def test_a_pattern_reads_what_strptime_does(moment, pattern):
    text = moment.strftime(pattern)
    reader = TimeReader(ReadingSettings(time_format=pattern))
    seconds = reader.read(Column.of("t", np.arange(1), [text]))
    assert seconds[0] == datetime.strptime(text, pattern).replace(tzinfo=UTC).timestamp()


ZONES = st.integers(-720, 840).map(lambda minutes: timezone(timedelta(minutes=minutes)))
YEARS = st.sampled_from([(1, 9999), (1690, 2250), (1690, 2250), (1960, 2030)])
MOMENTS = YEARS.flatmap(lambda y: st.datetimes(*(datetime(n, 2, 1) for n in y), timezones=ZONES))


@fuzz
@given(st.lists(MOMENTS, min_size=1, max_size=3), st.sampled_from([1, 20]))
def test_iso_times_are_what_datetime_makes_them(moments, copies):
    texts = [moment.isoformat() for moment in moments] * copies
    seconds = TimeReader(ReadingSettings()).read(Column.of("t", np.arange(len(texts)), texts))
    right = np.array([moment.timestamp() for moment in moments] * copies)
    np.testing.assert_array_equal(seconds, np.where(abs(right) < MAX_SECONDS, right, np.nan))


COLUMN_NAMES = st.sampled_from(
    ["id", "sensor", "device", "time", "t", "date", "hora", "year", "month", "day", "q", "quality",
     "seq", "x", "y", "a.id", "a.b", "value", "name", "status", "list", "tags.k", "version"]
)  # fmt: skip
COLUMNS = st.one_of(
    st.lists(CELLS | WORDS, min_size=1, max_size=4).map(lambda some: lambda n: some[n % len(some)]),
    st.builds(lambda a, b, k: lambda n: a + b * (n // k), *map(st.sampled_from, (
        [0, 2026, 1767225600, 20260101120000, 1e300], [0, 1, 0.5, 60, -7], [1, 2, 9]))),
    st.sampled_from([
        lambda n: f"m{n}", lambda n: f"2026-01-{n % 28 + 1:02}", lambda n: f"{n % 24}:00",
        lambda n: [{"k": n % 2, "w": n / 3}], lambda n: [1767225600 + n, n], lambda n: f"{n},5",
        lambda n: None if n % 5 else n, lambda n: hash((n, 1)) % 3,
    ]),
)  # fmt: skip


@fuzz
@given(st.dictionaries(COLUMN_NAMES, COLUMNS, max_size=6), st.integers(1, 40), st.integers(0, 3))
def test_inference_takes_any_columns(columns, batch, keys):
    messages = [
        Message(
            value=json.dumps({name: cell(n) for name, cell in columns.items()}).encode(),
            key=b"%d" % (n % keys) if keys else None,
        )
        for n in range(40)
    ]
    decoder = Decoder(ReadingSettings())
    with suppress(Undecided):
        for some in (messages[:batch], messages[batch:]):
            _, sources, rejects, skips = decoder.decode(some, NOW)
            assert {*sources, *(each.index for each in rejects + skips)} == set(range(len(some)))
        topic = decoder.topic(None)
        account.left_out(topic.rules, topic.sample_of(messages, NOW, topic.rules.mapping))

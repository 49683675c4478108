"""Finding out whether keys are split over the input's partitions."""

import json
from collections import defaultdict

import msgspec
import numpy as np
import pytest

from oddwatch.consumers.formats import Decoder
from oddwatch.consumers.formats.settings import ReadingSettings
from oddwatch.consumers.kafka import sampling
from oddwatch.consumers.kafka.cluster import Cluster
from oddwatch.consumers.route.split_keys import SplitKeys, plan
from tests.consumers.deployment import Deployment

BATCH = 250  # records that a producer without keys sends to one partition before it picks another


def shows_a_split_key(keys, rounds, partitions, most_keys, keyed_rounds=0, is_routed=True):
    """The fleet reports in turn. Its last `keyed_rounds` hold no key twice, so prove nothing."""
    homes = np.random.default_rng(0).integers(partitions, size=keys * rounds // BATCH)
    batches = [np.flatnonzero(homes == number) for number in range(partitions)]
    tail = keys * keyed_rounds // partitions
    extents = {("in", n): (0, BATCH * len(own) + tail) for n, own in enumerate(batches)}
    routed = {at: end for at, (_, end) in extents.items() if is_routed}
    found = defaultdict(set)
    for (_, number), windows in plan(extents, routed, most_keys).items():
        for window in windows:
            for batch in batches[number][window.start // BATCH : window.stop // BATCH]:
                found[batch % (keys // BATCH)].add(number)
    return any(len(each) > 1 for each in found.values())


@pytest.mark.parametrize("partitions", [2, 200])
@pytest.mark.parametrize("keys", [1000, 100_000, 1_000_000, 30_000_000])
def test_the_sample_meets_a_key_twice_in_a_fleet_of_any_size(keys, partitions):
    for rounds in (2, 3, 10):
        assert shows_a_split_key(keys, rounds, partitions, max(keys, 1_200_000))


def test_old_records_count_only_while_they_are_unread():
    fleet = {"keys": 100_000, "rounds": 5, "partitions": 4, "most_keys": 100_000}
    assert shows_a_split_key(**fleet, keyed_rounds=10, is_routed=False)
    assert not shows_a_split_key(**fleet, keyed_rounds=10, is_routed=True)


@pytest.fixture
def site(bootstrap, tmp_path):
    with Deployment(bootstrap, tmp_path) as deployment:
        deployment.create(deployment.input, 2)
        yield deployment


def test_exactly_the_windows_are_read_but_for_the_end_of_a_heavy_one(site):
    site.send([(None, b"x")] * 9000, partition=lambda: 0)
    site.send([(None, bytes(sampling.WINDOW_BYTES // 4))] * 9, partition=lambda: 1)
    light = [range(3), range(3, 5), range(5000, 5002), range(8999, 9100)]
    windows = {(site.input, 0): light, (site.input, 1): [range(7), range(8, 9)]}
    offsets = defaultdict(list)
    for (_, number), run in sampling.read_windows(site.settings, windows):
        offsets[number] += [message.offset() for message in run]
    assert offsets == {0: [0, 1, 2, 3, 4, 5000, 5001, 8999], 1: [0, 1, 2, 3, 8]}


def test_a_fleet_larger_than_the_sample_is_told_from_a_keyed_one(site):
    keys = 120_000
    values = [(None, json.dumps({"sensor": f"s{n}", "v": 1}).encode()) for n in range(keys)]
    cluster = Cluster(msgspec.structs.replace(site.settings, max_series=keys), site.admin)

    def is_found_after(*halves):
        for number, half in enumerate(halves):
            site.send(half, partition=lambda: number)  # noqa: B023
        split_keys = SplitKeys(cluster, Decoder(ReadingSettings()), shards=1)
        split_keys.check([(site.input, 0), (site.input, 1)], 0)
        return split_keys.needs_one_router

    first, second = values[: keys // 2], values[keys // 2 :]
    assert not is_found_after(first * 2, second * 2)
    assert is_found_after(second, first)

"""However records are batched and compressed, a worker takes a bounded amount at a time."""

import json

import msgspec

from oddwatch.consumers.kafka import loop
from oddwatch.consumers.records.outputs import Output
from oddwatch.consumers.route import stage
from oddwatch.consumers.route.router import Router, commit_period
from tests.consumers.deployment import Deployment
from tests.consumers.in_process import running


def test_a_compressed_backlog_of_large_records_is_routed_in_small_batches(
    bootstrap, tmp_path, monkeypatch
):
    def measured(router, runs, *rest):
        sizes.append(sum(len(message) for run in runs for message in run))
        route(router, runs, *rest)

    route, sizes, most = Router.route, [], 400_000
    monkeypatch.setattr(Router, "route", measured)
    for module in (loop, stage):
        monkeypatch.setattr(module, "BATCH_BYTES", most)
    values = [
        json.dumps({"sensor": f"pump-{n % 6}", "time": 1.7e9 + n, "v": 1}).encode() + b" " * 20_000
        for n in range(600)
    ]
    with Deployment(bootstrap, tmp_path) as site:
        site.create(site.input, 3)
        records = [(str(n % 6), value) for n, value in enumerate(values)]
        site.send(records, properties={"compression.type": "zstd", "linger.ms": 100})
        with running(msgspec.structs.replace(site.settings, shards=1)):
            site.settle()
    assert sum(sizes) >= sum(map(len, values)) and max(sizes) <= 3 * most


def test_thin_traffic_over_many_shards_is_gathered_for_longer():
    def period(shards, block_bytes, before=0.1):
        blocks = [Output("routed", None, bytes(block_bytes), shard) for shard in range(shards)]
        return commit_period(0.1, blocks, before)

    assert period(0, 0) == period(12, 100) == period(96, 5000) == 0.1
    assert period(2, 100) == 0.2 < period(2, 100, 0.2) < period(2, 100, 0.5) == 0.5
    assert period(0, 0, 0.5) == period(12, 100, 0.5) == 0.1
    assert 0.7 < period(96, 100) < period(4096, 100) == 1

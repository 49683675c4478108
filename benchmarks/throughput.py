"""CPU time a reading of a whole worker process, on its defaults, through a real broker.

Each round starts the worker on a new topic and lets it learn from a warm-up. The measured readings
are written in one transaction, so they reach it all at once as a backlog, and the cost of writing
them stays out of the figures. The clock stops when every stage has committed them.
"""

import argparse
import statistics
import sys
import tempfile
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

import psutil
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic
from rich import box
from rich.console import Console
from rich.table import Table

from benchmarks import workload
from benchmarks.contenders import CONTENDERS, Contender
from tests.broker import BrokerUnavailable, Cluster

PARTITIONS = 4
PATIENCE_SECONDS = 900
Records = Iterable[tuple[str, bytes]]


@dataclass(frozen=True)
class Result:
    cpu_us: float  # a reading
    broker_cpu_us: float
    readings_per_second: float  # of wall time
    memory_mb: float


def measure(kind: type[Contender], cluster: Cluster, warm_up: Records, measured: Records) -> Result:
    topic = f"bench-{uuid.uuid4().hex[:8]}"
    contender = kind(cluster.bootstrap, topic)
    client = {"bootstrap.servers": cluster.bootstrap, "log_level": 0}
    admin = AdminClient(client)
    admin.create_topics([NewTopic(topic, PARTITIONS)])[topic].result()
    producer = Producer(
        client | {"transactional.id": topic, "transaction.timeout.ms": PATIENCE_SECONDS * 1000}
    )
    producer.init_transactions()
    assert cluster.nodes[0].process
    broker = psutil.Process(cluster.nodes[0].process.pid)

    with _running(contender.command()) as worker:
        learned = _stage_records(producer, topic, warm_up)
        producer.commit_transaction()
        _wait_until_done(contender, worker, client)

        count = _stage_records(producer, topic, measured)
        cpu, broker_cpu, wall = _cpu_seconds(worker), _cpu_seconds(broker), time.monotonic()
        producer.commit_transaction()
        _wait_until_done(contender, worker, client)
        result = Result(
            cpu_us=(_cpu_seconds(worker) - cpu) / count * 1e6,
            broker_cpu_us=(_cpu_seconds(broker) - broker_cpu) / count * 1e6,
            readings_per_second=count / (time.monotonic() - wall),
            memory_mb=sum(process.memory_info().rss for process in _family(worker)) / 1e6,
        )
        if (processed := contender.readings_processed()) != learned + count:
            raise RuntimeError(f"{contender.name} processed {processed} of {learned + count}")
    return result


@contextmanager
def _running(command: list[str]) -> Iterator[psutil.Popen]:
    with tempfile.TemporaryFile() as log, psutil.Popen(command, stdout=log, stderr=log) as process:
        try:
            yield process
        except RuntimeError:
            log.seek(0)
            sys.stderr.buffer.write(log.read()[-4000:])
            raise
        finally:
            if process.poll() is None:
                process.terminate()


def _family(process: psutil.Process) -> list[psutil.Process]:
    return [process, *process.children(recursive=True)]


def _cpu_seconds(process: psutil.Process) -> float:
    """User and system time of all its threads and children."""
    return sum(sum(member.cpu_times()[:4]) for member in _family(process))


def _stage_records(producer: Producer, topic: str, records: Records) -> int:
    """Writes the records and leaves their transaction open."""
    producer.begin_transaction()
    count = 0
    for count, (key, value) in enumerate(records, 1):
        producer.produce(topic, value, key)
        if count % 50_000 == 0:
            producer.flush()
    producer.flush()
    return count


def _wait_until_done(contender: Contender, worker: psutil.Popen, client: dict) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    for group, topic in contender.stages():
        properties = client | {"group.id": group, "isolation.level": "read_uncommitted"}
        with closing(Consumer(properties)) as consumer:
            numbers = consumer.list_topics(topic).topics[topic].partitions
            parts = [TopicPartition(topic, number) for number in numbers]
            # The last offset may be a commit marker, which a consumer need not pass.
            ends = [consumer.get_watermark_offsets(part)[1] - 1 for part in parts]
            while any(
                max(done.offset, 0) < end
                for done, end in zip(consumer.committed(parts), ends, strict=True)
            ):
                if worker.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"{contender.name} did not finish reading {topic}")
                time.sleep(0.05)


def _print_table(results: dict[str, list[Result]], title: str) -> None:
    headers = ("Worker", "CPU µs a reading", "Range", "Readings a second", "Broker µs", "MB")
    table = Table(*headers, box=box.MARKDOWN)
    for name, rounds in results.items():
        costs = [result.cpu_us for result in rounds]
        table.add_row(
            name,
            f"{statistics.median(costs):.2f}",
            f"{min(costs):.2f} to {max(costs):.2f}",
            f"{statistics.median(r.readings_per_second for r in rounds):,.0f}",
            f"{statistics.median(r.broker_cpu_us for r in rounds):.2f}",
            f"{statistics.median(r.memory_mb for r in rounds):,.0f}",
        )
    Console(width=100).print(title, table, highlight=False)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.throughput", description=__doc__)
    parser.add_argument("--keys", type=int, default=1000)
    parser.add_argument("--warm-up", type=int, default=1000, help="readings a key, not measured")
    parser.add_argument("--steps", type=int, default=2000, help="readings a key, measured")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    if min(vars(options).values()) < 1:
        parser.error("every count must be at least 1")

    steps = range(options.warm_up + options.steps)
    values = workload.series(options.keys, len(steps))
    warm_up = list(workload.records(values, steps[: options.warm_up]))
    measured = list(workload.records(values, steps[options.warm_up :]))
    results: dict[str, list[Result]] = {}
    with Cluster(jvm_options=["-Xmx1g"]) as cluster:
        # Contenders alternate, so that a slow spell of the machine falls on them all.
        for _ in range(options.rounds):
            for kind in CONTENDERS:
                result = measure(kind, cluster, warm_up, measured)
                results.setdefault(kind.name, []).append(result)
                print(f"{kind.name}: {result.cpu_us:.2f} CPU µs a reading", file=sys.stderr)
    title = f"{options.keys:,} keys, {len(measured):,} readings; medians of {options.rounds} rounds"
    _print_table(results, title)


if __name__ == "__main__":
    try:
        main()
    except BrokerUnavailable as error:
        sys.exit(str(error))

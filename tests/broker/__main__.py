"""Run a throwaway Kafka broker in the foreground."""

import argparse
import signal
import sys
from contextlib import suppress

from tests.broker.cluster import Cluster, is_free
from tests.broker.jars import BrokerUnavailable


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tests.broker", description=__doc__)
    parser.add_argument("--port", type=int, default=9092)
    port = parser.parse_args().port
    if not 0 < port < 65536:
        parser.error("the port must be between 1 and 65535")
    if not is_free(port):
        sys.exit(f"Port {port} is not free. Choose another with `make kafka PORT=...`.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print("Starting Kafka...", flush=True)
    try:
        with suppress(KeyboardInterrupt), Cluster(port=port) as cluster:
            (node,) = cluster.nodes
            print(f"Kafka is ready on {cluster.bootstrap}. Its log is {node.log}")
            print("Ctrl-C stops it and deletes its data.", flush=True)
            assert node.process
            node.process.wait()
            raise node.failure("keep running")
    except (BrokerUnavailable, RuntimeError) as error:
        sys.exit(str(error))


main()

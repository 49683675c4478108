"""The Kafka application: decoding, route, detect, snapshots, recovery and metrics."""

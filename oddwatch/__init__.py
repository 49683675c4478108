"""Anomaly detection for sensor readings on Kafka."""

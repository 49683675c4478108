"""Everything that talks to Kafka for all stages: clients, topics, rights, the commit loop."""

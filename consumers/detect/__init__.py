"""The detect stage: a shard's blocks to events, summaries and snapshots."""

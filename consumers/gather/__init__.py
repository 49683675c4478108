"""The gather stage: the shards' notes in, and episodes out."""

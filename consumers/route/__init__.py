"""The route stage: input records to blocks of readings, one for each shard."""

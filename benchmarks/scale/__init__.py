"""What more workers and more shards cost."""

"""Messages that say themselves what their parts mean. Each is known by its structure."""

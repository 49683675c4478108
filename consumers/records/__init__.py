"""What the internal topics hold, as values and as bytes."""

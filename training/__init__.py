"""From the corpus and generated series to the shipped weights. It is not installed."""

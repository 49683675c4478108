"""Measure, compare, weigh: from a reading to the odds of a fault."""

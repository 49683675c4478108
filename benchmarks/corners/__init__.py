"""The cases in which a reading costs most, for two checkouts side by side."""

"""Incidents of every kind: how they open and end, and what is said of them."""

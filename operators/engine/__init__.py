"""Batches, slots, stored state and compilation."""

"""A simulated plant with planted faults, and a live view of the worker finding them."""

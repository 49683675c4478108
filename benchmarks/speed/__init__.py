"""The speed of the worker and of the commands. docs/speed.md holds the figures."""

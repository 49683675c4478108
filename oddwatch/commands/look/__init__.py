"""The commands that only read a deployment."""

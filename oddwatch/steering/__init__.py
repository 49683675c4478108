"""The commands that change a running deployment, and the file that carries its models."""

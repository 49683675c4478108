"""The commands that steer a deployment or carry its models."""

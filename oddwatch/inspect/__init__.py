"""`oddwatch inspect`: the models of a deployment, rebuilt from its topics and shown."""

"""One module a command. `--help` imports them all, so they import what is heavy when they run."""

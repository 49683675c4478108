"""What the detector knows, for people. Asking changes nothing."""

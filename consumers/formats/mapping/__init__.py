"""Values to readings: which is the key, which the time, and which are measurements."""

"""How well faults are found, and how quiet healthy series are, beside two peers."""

"""Text fields such as RUNNING or FAULT, and what a key's state means for its other fields."""

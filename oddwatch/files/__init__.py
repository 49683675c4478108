"""Files of readings. A reader parses a file into the tables that records also become."""

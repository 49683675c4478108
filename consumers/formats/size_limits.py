"""How large a record may be. Past any of these it is rejected, and its neighbours are read."""

MAX_RECORD_BYTES = 4 << 20
MAX_DEPTH = 16
MAX_MEMBERS = 10_000  # of one object, watched or not
MAX_FIELDS = 2000  # watched, of one row
MAX_ITEMS = 100_000  # objects or lines in one record
MAX_READINGS = 250_000  # in one record
MAX_KEY_CHARACTERS = 1024
MAX_NAME_CHARACTERS = 256

# Of what is inferred about one topic. Further names are read by what they are called.
MAX_MAPPED_NAMES = 3000
MAX_SPLITS = 10_000

TOO_DEEP = f"The record is nested more than {MAX_DEPTH} deep."
TOO_MANY_ITEMS = f"The record holds over {MAX_ITEMS:,} items. Send smaller batches."

"""How large a record may be. Past any of these it is rejected, and its neighbours are read."""

MAX_RECORD_BYTES = 4 << 20
MAX_DEPTH = 16
MAX_MEMBERS = 10_000  # of one object, watched or not
MAX_FIELDS = 2000  # watched
MAX_KEY_CHARACTERS = 1024
MAX_NAME_CHARACTERS = 256

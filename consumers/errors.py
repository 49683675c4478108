"""The errors that end a command with a short message instead of a traceback."""


class SettingsError(Exception):
    """The settings or the usage are wrong. Commands exit with status 2."""


class Failure(Exception):
    """Something outside the program failed at run time. Commands exit with status 1."""

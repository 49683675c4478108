"""The errors that end a command with a short message instead of a traceback."""


class SettingsError(Exception):
    """The settings or the usage are wrong."""

    exit_status = 2


class Failure(Exception):
    """Something outside the program failed at run time."""

    exit_status = 1

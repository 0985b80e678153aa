"""The two ways in which a command fails, each with its exit code."""

OUT_OF_MEMORY = "out of memory. Allow the process more, or give it large dumps as JSON, not YAML"


class AuditError(Exception):
    """A failure whose message is written for the user."""

    exit_code = 3


class InputError(AuditError):
    """Bad usage, config or input file."""

    exit_code = 2


class IncompleteError(AuditError):
    """Something could not be read, evaluated or delivered."""


class Interrupted(BaseException):
    """A signal asked the process to stop. Not an Exception, so that no library swallows it."""

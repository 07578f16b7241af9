"""Errors whose message is written for the user. The command line prints them as one line."""


class StreamalError(Exception):
    """Something the user can mend; the message says what and how."""


class SettingsError(StreamalError, ValueError):
    """A wrong, unknown or contradictory setting."""


class InputError(StreamalError, ValueError):
    """A record, label or file that cannot be used.

    `cause` is a short word from a fixed set, fit for a metric label and a dead-letter header.
    """

    def __init__(self, message: str, cause: str = "invalid") -> None:
        super().__init__(message)
        self.cause = cause

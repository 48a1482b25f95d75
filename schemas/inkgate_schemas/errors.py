"""The error that users are meant to read."""


class InkgateError(Exception):
    """Bad input or bad settings. The message is one line, names the cause and holds no ink."""

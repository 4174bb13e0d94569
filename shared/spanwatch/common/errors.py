"""The one exception that users are meant to read."""


class InputError(ValueError):
    """A file, setting or command is wrong. The message names the place and the cause."""

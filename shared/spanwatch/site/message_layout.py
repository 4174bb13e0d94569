"""How a source's messages are laid out."""

from spanwatch.common.settings import Settings


class MessageLayout(Settings):
    """The keys of a layout that concern JSON and other messages."""

"""One recipient at one service, reached through its Apprise plugin."""

import logging
import threading
import time
from typing import Any

from apprise import NotifyBase, NotifyFormat, NotifyType
from apprise.attachment.memory import AttachMemory

from spanwatch_services.notify.messages import Document, Message, Tone

logger = logging.getLogger("spanwatch")
_TYPES: dict[Tone, NotifyType] = {
    "critical": NotifyType.FAILURE,
    "warning": NotifyType.WARNING,
    "notice": NotifyType.INFO,
    "withdrawn": NotifyType.INFO,
    "cleared": NotifyType.SUCCESS,
    "test": NotifyType.INFO,
}


class Receiver:
    takes_summaries = True
    _plugin: Any  # each has settings of its own

    def __init__(self, plugin: NotifyBase) -> None:
        self._plugin = plugin
        self.service = str(plugin.service_name)
        self.room: int = plugin.body_maxlen  # characters in a message
        self._lock = threading.Lock()
        self._started: float | None = None
        self._has_requested = False
        throttle = self._plugin.throttle

        def before_request(*arguments: Any, **options: Any) -> None:
            self._has_requested = True
            throttle(*arguments, **options)

        # Some plugins report success with nothing sent. All of them throttle before they send.
        self._plugin.throttle = before_request

    @property
    def busy_seconds(self) -> float:
        """On the message that is being sent."""
        started = self._started
        return 0 if started is None else time.monotonic() - started

    def send(self, message: Message | Document) -> bool:
        """Whether the receiver took it."""
        with self._lock:
            self._started = time.monotonic()
            try:
                return self._send(message) if isinstance(message, Message) else self._post(message)
            except Exception as error:  # whose text may quote the URL
                logger.error("Sending to %s raised %s", self.service, type(error).__name__)
                return False
            finally:
                self._started = None

    def _send(self, message: Message) -> bool:
        return self._notify(message)

    def _notify(self, message: Message) -> bool:
        """As plain text, which Apprise escapes for services that take HTML or Markdown."""
        return self._request(
            body=message.body,
            title=message.title,
            notify_type=_TYPES[message.tone],
            body_format=NotifyFormat.TEXT,
        )

    def _post(self, document: Document) -> bool:
        """Apprise makes plain text of it for those who cannot read HTML."""
        files = [
            AttachMemory(content=text, name=name, mimetype="text/html")
            for name, text in document.attached.items()
            if self._plugin.attachment_support
        ]
        return self._request(
            body=document.html,
            title=document.title,
            body_format=NotifyFormat.HTML,
            attach=files or None,
        )

    def _request(self, **contents: Any) -> bool:
        self._has_requested = False
        return bool(self._plugin.notify(**contents)) and self._has_requested

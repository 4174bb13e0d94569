"""Each recipient of each address in the routes. Their URLs are secrets."""

import hashlib
import logging
import secrets
from collections.abc import Iterator
from dataclasses import dataclass, field

from spanwatch.alerts import Alert, is_worse
from spanwatch.common.errors import InputError
from spanwatch_services.notify.messages import Message
from spanwatch_services.notify.pagers import PAGERS
from spanwatch_services.notify.receivers import Receiver
from spanwatch_services.notify.recipients import Recipient, recipients
from spanwatch_services.runtime.config import Route
from spanwatch_services.runtime.setting_types import Url


@dataclass(frozen=True)
class Destination:
    key: str  # the same after a restart, or a reordering of the settings
    address_key: str  # differs from `key` if the address has several recipients
    route: Route
    escalation: bool
    label: str  # safe to show
    receiver: Receiver = field(repr=False)

    def wants(self, alert: Alert) -> bool:
        route = self.route
        return (
            alert.bridge in (route.bridges or [alert.bridge])
            and alert.category in (route.categories or [alert.category])
            and not is_worse(route.severity, alert.severity)
        )


def destinations(routes: tuple[Route, ...]) -> list[Destination]:
    found: dict[str, Destination] = {}
    for route in routes:
        for setting, urls in (("to", route.to), ("escalate_to", route.escalate_to)):
            for number, url in enumerate(urls, 1):
                found |= {each.key: each for each in _at_address(route, setting, number, url)}
    return list(found.values())


def send_test(destination: Destination, url: str) -> bool:
    """At a pager it opens an incident, and resolves it at once."""
    text = f"This is a test of {destination.label}. Nothing is wrong."
    incident = f"test-{secrets.token_hex(4)}"
    message = Message("spanwatch: test message", text, "test", url, incident, incident)
    return destination.receiver.send(message)


def recipients_at(place: str, url: Url) -> list[Recipient]:
    """Of the URL at this place in the settings."""
    logging.getLogger("apprise").disabled = True  # its messages can quote URLs
    try:
        return recipients(url.get_secret_value())
    except ValueError:
        hint = "check each recipient; for a webhook, write json://host/path or jsons://host/path"
        raise InputError(f"{place}: Apprise cannot use this URL ({hint})") from None


def _at_address(route: Route, setting: str, number: int, url: Url) -> Iterator[Destination]:
    place = f'route "{route.name}", {setting} no. {number}'
    found = recipients_at(place, url)
    address_key = _digest(route.name, setting, url.unescaped.get_secret_value())
    for position, (plugin, identity, mailbox) in enumerate(found, 1):
        key, who = address_key, ""
        if len(found) > 1:
            key, who = _digest(address_key, identity), f", recipient {mailbox or position}"
        pager = PAGERS.get(type(plugin))
        receiver = pager(plugin, key) if pager else Receiver(plugin)
        label = f"{place}{who} ({receiver.service})"
        yield Destination(key, address_key, route, setting == "escalate_to", label, receiver)


def _digest(*parts: str) -> str:
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()[:16]

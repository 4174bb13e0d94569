"""The addresses in the routes, reached through Apprise. Their URLs are secrets."""

import hashlib
import logging
from dataclasses import dataclass, field

from apprise import Apprise, AppriseAsset, NotifyFormat, NotifyType

from spanwatch.alerts import Alert
from spanwatch.errors import InputError
from spanwatch_services.runtime.config import Route


@dataclass(frozen=True)
class Destination:
    key: str  # the same after a restart, or a reordering of the settings
    route: Route
    escalation: bool
    label: str  # safe to show
    service: Apprise = field(repr=False)

    def wants(self, alert: Alert) -> bool:
        route = self.route
        return (
            alert.bridge in (route.bridges or [alert.bridge])
            and alert.category in (route.categories or [alert.category])
            and route.severity in ("warning", alert.severity)
        )

    def send(self, title: str, body: str, tone: str = "info") -> bool:
        """As plain text, which Apprise escapes for services that take HTML or Markdown."""
        return bool(self.service.notify(body, title, NotifyType(tone), NotifyFormat.TEXT.value))


def destinations(routes: tuple[Route, ...]) -> list[Destination]:
    logging.getLogger("apprise").disabled = True  # its messages can quote URLs
    found: dict[str, Destination] = {}
    for route in routes:
        for key, urls in (("to", route.to), ("escalate_to", route.escalate_to)):
            for number, secret in enumerate(urls, 1):
                url, place = secret.get_secret_value(), f'route "{route.name}", {key} no. {number}'
                service = Apprise(asset=AppriseAsset(app_id="spanwatch", app_desc="spanwatch"))
                if not service.add(url):
                    hint = "for a webhook, write json://host/path or jsons://host/path"
                    raise InputError(f"{place}: Apprise cannot use this URL ({hint})")
                name = hashlib.sha256(f"{route.name}\n{key}\n{url}".encode()).hexdigest()[:16]
                label = f"{place} ({next(iter(service)).service_name})"
                found[name] = Destination(name, route, key == "escalate_to", label, service)
    return list(found.values())


def send_test(destination: Destination, url: str) -> bool:
    body = f"This is a test of {destination.label}. Nothing is wrong.\n{url}"
    return destination.send("spanwatch: test message", body.strip())

"""Services that keep incidents, each of which is opened and resolved by its own key."""

from abc import ABC, abstractmethod
from urllib.parse import quote

import httpx
from apprise import NotifyBase, OverflowMode
from apprise.plugins import jira, opsgenie, pagerduty, splunk

from spanwatch_services.notify.messages import Message
from spanwatch_services.notify.receivers import Receiver


class Pager(Receiver, ABC):
    takes_summaries = False

    def __init__(self, plugin: NotifyBase, destination: str) -> None:
        super().__init__(plugin)
        # Keys count across a whole account, where two routes may page different teams.
        self._prefix = f"spanwatch-{destination[:8]}-"

    def _send(self, message: Message) -> bool:
        """A new incident opens before the one that it replaces is resolved."""
        if message.opens and not self._open(self._prefix + message.opens, message):
            return False
        return not message.resolves or self._resolve(self._prefix + message.resolves, message)

    @abstractmethod
    def _open(self, key: str, message: Message) -> bool: ...

    @abstractmethod
    def _resolve(self, key: str, message: Message) -> bool: ...


class PagerDuty(Pager):
    def _open(self, key: str, message: Message) -> bool:
        plugin = self._plugin
        plugin.action, plugin.dedup = "trigger", key
        plugin.overflow_mode = OverflowMode.TRUNCATE  # a summary may have 1,024 characters
        plugin.click = message.link
        return self._notify(message)

    def _resolve(self, key: str, message: Message) -> bool:
        # A resolve event has no text, so the cause goes into the incident's log first.
        if message.tone == "withdrawn" and not self._open(key, message):
            return False
        self._plugin.action, self._plugin.dedup = "resolve", key
        return self._notify(message)


class SplunkOnCall(Pager):
    def _open(self, key: str, message: Message) -> bool:
        # Only this type is sure to open an incident. The title has the alert's severity.
        self._plugin.action, self._plugin.entity_id = "critical", key
        return self._notify(message)

    def _resolve(self, key: str, message: Message) -> bool:
        self._plugin.action, self._plugin.entity_id = "recovery", key
        return self._notify(message)


class Opsgenie(Pager):
    def __init__(self, plugin: NotifyBase, destination: str) -> None:
        super().__init__(plugin, destination)
        self._usual_priority = self._plugin.priority
        # In one request, or all responders but the first would be dropped as duplicates.
        self._plugin.action, self._plugin.batch_size = "new", self._plugin.default_batch_size

    def _open(self, key: str, message: Message) -> bool:
        self._plugin.alias = key
        self._plugin.priority = 1 if message.tone == "critical" else self._usual_priority
        return self._notify(message)

    def _resolve(self, key: str, message: Message) -> bool:
        """Apprise closes by the ids of its requests, which are not those of the alerts."""
        self._plugin.throttle()
        return httpx.post(
            f"{self._alerts_url()}/{quote(key, safe='')}/close",
            params={"identifierType": "alias"},
            headers={"Authorization": f"GenieKey {self._plugin.apikey}"},
            json={"source": "spanwatch", "note": f"{message.title}\n{message.body}"},
            verify=self._plugin.verify_certificate,
            timeout=self._plugin.socket_read_timeout,
        ).is_success

    def _alerts_url(self) -> str:
        return opsgenie.OPSGENIE_API_LOOKUP[self._plugin.region_name]


class Jira(Opsgenie):
    def _alerts_url(self) -> str:
        return jira.JIRA_API_LOOKUP[self._plugin.region_name]


PAGERS: dict[type[NotifyBase], type[PagerDuty | SplunkOnCall | Opsgenie]] = {
    pagerduty.NotifyPagerDuty: PagerDuty,
    splunk.NotifySplunk: SplunkOnCall,
    opsgenie.NotifyOpsgenie: Opsgenie,
    jira.NotifyJira: Jira,
}

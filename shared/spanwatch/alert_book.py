"""The current state of every alert, and which of them have changed."""

import hashlib
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from spanwatch.alerts import Alert

CLEARED_KEPT = 500  # so that operators can still refer to them


@dataclass
class AlertBook:
    bridge: str
    alerts: dict[str, Alert] = field(default_factory=dict)
    changed: dict[str, Alert] = field(default_factory=dict)

    def name(self, category: str, kind: str, channel: str, onset: datetime) -> str:
        """An id that depends on the episode alone, so that every replay gives the same one."""
        key = "\n".join([self.bridge, category, kind, channel, onset.isoformat()])
        return hashlib.sha256(key.encode()).hexdigest()[:12]

    def open(self, **fields: Any) -> str:
        alert = Alert(id="", bridge=self.bridge, **fields)
        name = self.name(alert.category, alert.type, alert.channels[0], alert.onset)
        while name in self.alerts:
            name = self.name(name, alert.type, alert.channels[0], alert.raised)
        self.put(alert.model_copy(update={"id": name}))
        return name

    def is_open(self, name: str) -> bool:
        return name in self.alerts and self.alerts[name].cleared is None

    def revise(self, name: str, **fields: Any) -> None:
        """Change an open alert. One that turns critical must be acknowledged again."""
        if self.is_open(name):
            if fields.get("severity") == "critical" and self.alerts[name].severity != "critical":
                fields |= {"acknowledged_by": None, "stage": self.alerts[name].stage + 1}
            self._amend(name, **fields)

    def clear(self, name: str, when: datetime, resolution: str) -> None:
        if self.is_open(name):
            self._amend(name, cleared=max(when, self.alerts[name].raised), resolution=resolution)
            cleared = [alert for alert in self.alerts.values() if alert.cleared]
            if len(cleared) > CLEARED_KEPT:
                del self.alerts[min(cleared, key=lambda a: (a.cleared, a.id)).id]

    def put(self, alert: Alert) -> None:
        self.alerts[alert.id] = self.changed[alert.id] = alert

    def _amend(self, name: str, **fields: Any) -> None:
        if (alert := self.alerts[name].model_copy(update=fields)) != self.alerts[name]:
            self.put(alert)

    def take_changes(self) -> list[Alert]:
        changes, self.changed = list(self.changed.values()), {}
        return changes

"""What the detector has published, kept for good: results, alerts and each bridge's history."""

from spanwatch_services.store.store import Store

__all__ = ["Store"]

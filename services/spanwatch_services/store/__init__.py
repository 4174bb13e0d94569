"""What is kept for good: results, alerts, operators' commands and each bridge's history."""

from spanwatch_services.store.store import Store

__all__ = ["Store"]

"""spanwatch learns how a bridge moves with temperature and traffic, and says when that changes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from spanwatch.alerts import Alert
    from spanwatch.common.errors import InputError
    from spanwatch.monitor.monitor import Monitor
    from spanwatch.monitor.update import Update
    from spanwatch.site.file import load_site
    from spanwatch.site.schema import Site

__all__ = ["Alert", "InputError", "Monitor", "Site", "Update", "load_site"]

# Imported on first use, so that the command line starts quickly.
_MODULES = {
    "Alert": "alerts",
    "InputError": "common.errors",
    "Monitor": "monitor.monitor",
    "Site": "site.schema",
    "Update": "monitor.update",
    "load_site": "site.file",
}


def __getattr__(name: str) -> Any:
    if name in ("analyses", "condition", "rating"):
        return import_module(f"spanwatch.{name}")
    if name not in _MODULES:
        raise AttributeError(f"module 'spanwatch' has no attribute '{name}'")
    return getattr(import_module(f"spanwatch.{_MODULES[name]}"), name)

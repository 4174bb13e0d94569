"""The layouts that the reader guessed, as tables of a draft site file."""

from collections.abc import Iterable
from typing import Any

from spanwatch.site.layout import Layout
from spanwatch.site.toml_text import value_text

MAX_LAYOUTS = 20


def layout_lines(layouts: Iterable[Layout], given: dict[str, Any]) -> list[str]:
    """`given` are the options that every layout needs; None for those that [bridge] has."""
    alike: dict[object, list[dict[str, Any]]] = {}
    for layout in layouts:
        keys = layout.model_dump(exclude_defaults=True) | given
        fitted_by = frozenset(layout.named_columns), layout.separator, len(layout.columns)
        alike.setdefault(fitted_by, []).append({k: v for k, v in keys.items() if v is not None})
    tables = [keys for keys in map(_agreed, alike.values()) if keys.keys() - {"time_columns"}]
    lines = []
    for number, keys in enumerate(tables[:MAX_LAYOUTS], 1):
        name = "logger" if len(tables) == 1 else f"logger_{number}"
        lines += ["", f"[sources.{name}.layout]  # for any file that has these columns"]
        lines += [f"{key} = {value_text(value)}" for key, value in keys.items()]
    return lines


def _agreed(tables: list[dict[str, Any]]) -> dict[str, Any]:
    """The same files would fit all of these, so what they differ in is left to be guessed."""
    ignored = [*dict.fromkeys(name for keys in tables for name in keys.get("ignore", ()))]
    agreed = {k: v for k, v in tables[0].items() if all(keys.get(k) == v for keys in tables)}
    return agreed | ({"ignore": ignored} if ignored else {})

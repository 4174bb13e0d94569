"""Numbers, times and channel names as alerts write them."""

from collections.abc import Sequence
from datetime import datetime

import numpy as np

from spanwatch.site.schema import Site


def counted(count: int, noun: str) -> str:
    """
    >>> counted(1, "alert"), counted(np.int64(1200), "alert")
    ('1 alert', '1,200 alerts')
    """
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def amount(value: float, unit: str, digits: int = 3) -> str:
    """
    >>> amount(-0.012345, "mm"), amount(28104.2, "")
    ('-0.0123 mm', '28104')
    """
    if abs(value) >= 10**digits:
        return f"{value:.0f} {unit}".strip()
    return f"{np.format_float_positional(value, digits, fractional=False, trim='-')} {unit}".strip()


def when(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M} UTC"


def located(site: Site, name: str) -> str:
    location, label = site.channels[name].location, site.label(name)
    return f"{label} ({location})" if location else label


def listed(names: Sequence[str], most: int = 3) -> str:
    """
    >>> listed(["a", "b"]), listed(["a", "b", "c", "d", "e"])
    ('a and b', 'a, b, c and 2 more')
    """
    words = [*names[:most], f"{len(names) - most} more"] if len(names) > most else list(names)
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))

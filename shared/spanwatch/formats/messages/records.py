"""What every kind of message comes down to: values that share a time and a sender."""

from dataclasses import dataclass, field
from typing import Any

Tags = tuple[tuple[str, str], ...]  # names and values
Key = tuple[str, ...]  # of a value, after those of the objects round it
MEASUREMENT = "measurement"  # the tag that holds line protocol's measurement, or Telegraf's name
# Tags that tell no sensors apart.
DESCRIPTIVE = ("bridge", "f_port", "quality", "status", "state", "alarm", "flag")


@dataclass(slots=True)
class ValueSet:
    clock: dict[str, Any] = field(default_factory=dict)  # the keys that give its time, as written
    tags: Tags = ()
    values: dict[Key, Any] = field(default_factory=dict)
    units: dict[Key, str] = field(default_factory=dict)
    fault: str = ""  # why it cannot be used

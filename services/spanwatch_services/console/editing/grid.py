"""The table of channels' settings: what it shows, and the changes in one that was filled in."""

from collections.abc import Iterator
from typing import Literal

from pydantic import BaseModel, JsonValue, TypeAdapter

from spanwatch.common.errors import InputError
from spanwatch.site.changes import NUMBERS, Change, Key, shown
from spanwatch.site.schema import Site
from spanwatch_services.console.editing.forms import number

ROWS = 100
Tab = Literal["limits", "timing", "names"]
TABS: dict[Tab, str] = {"limits": "Limits", "timing": "Rates and waits", "names": "Names, places"}
COLUMNS: dict[Tab, dict[Key, str]] = {
    "limits": {
        "red.low": "Red low",
        "amber.low": "Amber low",
        "amber.high": "Amber high",
        "red.high": "Red high",
        "matters": "Change that matters",
    },
    "timing": {
        "amber.rate": "Amber rate",
        "red.rate": "Red rate",
        "amber.readings": "Amber readings",
        "amber.duration": "Amber duration",
        "red.readings": "Red readings",
        "red.duration": "Red duration",
    },
    "names": {
        "label": "Label",
        "kind": "Kind",
        "unit": "Unit",
        "location": "Location",
        "line": "Line",
        "position": "Position (m)",
    },
}
_SHOWN: TypeAdapter[tuple[str, dict[Key, JsonValue]]] = TypeAdapter(
    tuple[str, dict[Key, JsonValue]]
)


class Cell(BaseModel):
    """One that was typed over."""

    channel: str
    key: Key
    old: JsonValue
    text: str

    def change(self) -> Change:
        new: JsonValue = self.text or None
        if self.text and self.key in NUMBERS:
            new = number(self.text, f"{self.channel}, {self.key.replace('.', ' ')}")
        return Change(channel=self.channel, key=self.key, old=self.old, new=new)


CELLS = TypeAdapter(list[Cell])


def text_of(value: object) -> str:
    return "" if value is None else shown(value)


def matching(site: Site, words: str) -> list[str]:
    """The channels whose name, label, kind, location or line hold every word."""

    def text(name: str) -> str:
        own = site.channels[name]
        return " ".join([name, own.label, own.kind, own.location, own.line]).casefold()

    return [name for name in site.names if all(w in text(name) for w in words.casefold().split())]


def typed_cells(form: dict[str, str]) -> Iterator[Cell]:
    """A row's fields start with its number. Those of the row "all" go to each ticked one."""
    for row in (row for row in range(ROWS) if f"{row}.shown" in form):
        channel, values = _SHOWN.validate_json(form[f"{row}.shown"])
        for key, old in values.items():
            text = form.get(f"{row}.{key}", text_of(old)).strip()
            if f"{row}.ticked" in form and (common := form.get(f"all.{key}", "").strip()):
                text = "" if common.casefold() == "none" else common
            if text != text_of(old).strip():
                yield Cell(channel=channel, key=key, old=old, text=text)


def check_ticks(form: dict[str, str]) -> None:
    has_common = any(text.strip() for name, text in form.items() if name.startswith("all."))
    if has_common and not any(name.endswith(".ticked") for name in form):
        raise InputError("tick the channels that are to get the values of the first row")

"""What a sender is told: what a delivery changed, bridge by bridge, and what to check."""

import datetime
import re
from typing import ClassVar, Literal

from pydantic import BaseModel

What = Literal["kept", "corrected", "withdrawn", "added", "updated"]  # the weightiest first


class LeftOut(BaseModel):
    MOST_LINES: ClassVar = 1000
    rows: int = 0
    lines: list[int] = []  # of the first ones


class Difference(BaseModel):
    """Between a row and the stored inspection. If `kept`, the stored values stand."""

    line: int
    date: datetime.date
    what: What
    fields: dict[str, tuple[str | None, str | None]]  # what was stored, and what was sent
    note: str = ""


class BridgeChanges(BaseModel):
    bridge: str
    was: str | None  # Poor, Fair or Good at its last inspection, before the delivery
    now: str | None
    differences: list[Difference]


class Question(BaseModel):
    """About something that is stored as it was sent, and is probably a mistake."""

    bridge: str | None = None
    date: datetime.date | None = None
    words: str


class Receipt(BaseModel):
    delivery: int = 0
    added: int = 0
    corrected: int = 0  # in a rating
    updated: int = 0  # only in something else, such as traffic or text
    withdrawn: int = 0
    unchanged: int = 0
    kept: int = 0  # of all those, rows with a value that differs and was not applied
    left_out: dict[str, LeftOut] = {}  # by reason
    notes: list[str] = []
    bridges: list[BridgeChanges] = []
    unlisted: int = 0  # differences that `bridges` has no room for
    questions: list[Question] = []
    unlisted_questions: int = 0


class Preview(Receipt):
    """What a delivery would do. Nothing of it is stored."""

    fingerprint: str  # of the stored values that it differs from, and of its own


class Terms(BaseModel):
    overrules: bool = False  # also apply the rows that would be `kept`
    asks: bool = False  # give a `Preview` of anything that needs a look, unless it is `agreed`
    agreed: str = ""  # a preview's fingerprint


def naming_settings(message: str) -> str:
    """The library's advice names the command's options, which here are settings."""

    def key(option: re.Match[str]) -> str:
        return f"the setting condition.{option[1].replace('rating', 'ratings').replace('-', '_')}"

    return re.sub(r"--(bridge|date-order|date|rating|scale|decimal|encoding)\b", key, message)

"""Which columns of a table hold the text, the grade, the bridge and the office."""

import re
from dataclasses import dataclass

from spanwatch.condition.reading.headings import find_named, find_role, simplify
from spanwatch.formats.table import quote
from spanwatch.rating.reading.tables import Sheet

_FACTS = ("grade", "bridge", "office")
_LONGEST = 100  # characters of a heading

# Patterns for headings in lower case without spaces or punctuation, the surest first.
_ROLES = {
    "text": [
        r"(inspection|report)?text[oe]?|所見等?|病害描述|文本",
        r"(inspection|inspectors?|defect)?(findings?|notes|comments?|remarks?|descriptions?)"
        r"|observations?|narrative|descrição|descripción|observações|observaciones|befund"
        r"|beschreibung|bemerkung(en)?|描述",
    ],
    "grade": [
        r"(inspectors?|condition)?(grade|rating)|判定区分|健全[性度]|(技术状况)?等级",
        r"condition(state|level)?|level|class|nota|calificación|(zustands)?note|判定",
    ],
    "office": [
        r"office|事務所名?|管理者名?",
        r"district|region|agency|owner|county|regional|amt|管养单位",
    ],
    "file": [r"file(name)?|path|document|report|arquivo|datei|ファイル名?|文件名?"],
}


@dataclass(frozen=True)
class Columns:
    """Headings that the user names. The others are recognised."""

    text: tuple[str, ...] = ()  # several are joined
    grade: str | None = None
    bridge: str | None = None
    office: str | None = None

    def find(self, role: str, cells: list[str]) -> str | None:
        """The heading of the grade, bridge, office or file."""
        named = getattr(self, role, None)
        return find_heading(named, cells) if named else _recognise(role, cells)

    def find_texts(self, cells: list[str]) -> list[str]:
        found = [find_heading(name, cells) for name in self.text] or [_recognise("text", cells)]
        return [heading for heading in found if heading] if all(found) else []

    def count(self, cells: list[str]) -> int:
        """How many of the other columns a row names; -1 if it lacks one that the user named."""
        found = {role: self.find(role, cells) for role in _FACTS}
        lacking = any(getattr(self, role) and not heading for role, heading in found.items())
        return -1 if lacking else sum(map(bool, found.values()))

    def facts(self, sheet: Sheet) -> dict[str, list[str]]:
        """The grade, bridge and office of each row."""
        return {role: sheet.column(self.find(role, sheet.headings)) for role in _FACTS}

    def describe(self, *roles: str) -> str:
        """The columns that a table must have, for a message."""
        named = [*self.text, *filter(None, (self.grade, self.bridge, self.office))]
        unnamed = [role for role in roles if not getattr(self, role, None)]
        options = " or ".join(f"--{role}" for role in unnamed if role != "file")
        wanted = " and ".join(f"a column {quote(name)}" for name in [*unnamed, *named])
        return wanted + (f"; name another with {options}" if options else "")


def find_heading(name: str, cells: list[str]) -> str | None:
    return find_named(name, _short(cells))


def _recognise(role: str, cells: list[str]) -> str | None:
    if role == "bridge":
        return find_role(role, _short(cells))
    headings = {simplify(cell): cell for cell in reversed(_short(cells))}
    for pattern in _ROLES[role]:
        for simple in reversed(headings):
            if re.fullmatch(pattern, simple):
                return headings[simple]
    return None


def _short(cells: list[str]) -> list[str]:
    return [cell for cell in cells if 0 < len(cell) <= _LONGEST]

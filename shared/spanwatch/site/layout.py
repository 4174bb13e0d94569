"""How a source lays out its readings. What is left unset is guessed; `docs/files.md` says how."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from spanwatch.common.settings import parse_zone
from spanwatch.site.message_layout import MessageLayout

DateOrder = Literal["day-first", "month-first", "year-first"]
DecimalMark = Literal["point", "comma"]


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | int) else value


def _known_zone(name: str) -> str:
    parse_zone(name)
    return name


Names = Annotated[tuple[str, ...], BeforeValidator(_listed)]  # one name needs no brackets
Line = Annotated[int, Field(ge=1, le=199)]
Zone = Annotated[str, AfterValidator(_known_zone)]


class Layout(MessageLayout):
    files: Names = ()  # patterns for the names of the files that it is for

    # From text to a table of cells
    encoding: str | None = None
    separator: Literal[",", ";", "\t", "|", " "] | None = None
    heading_lines: Annotated[tuple[Line, ...], BeforeValidator(_listed)] = ()  # several are joined
    unit_line: Line | None = None
    columns: Names = ()  # the headings of a file that has none
    dates_across: bool | None = None  # a column for each date, and a row for each sensor

    # Times
    time_columns: Names = ()  # their cells are joined by spaces
    time_format: str | None = None
    date_order: DateOrder | None = None
    timezone: Zone | None = None
    zone_column: str | None = None

    # Channels
    id_columns: Names | None = None  # that tell sensors apart; [] says that none does
    value_column: str | None = None  # where each row holds one value
    unit_column: str | None = None
    ignore: Names = ()  # columns to leave out
    prefix: str | None = None  # of every channel's name
    decimal: DecimalMark | None = None

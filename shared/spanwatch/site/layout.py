"""How a source lays out its readings. What is left unset is guessed; `docs/files.md` says how."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from spanwatch.common.settings import parse_zone
from spanwatch.site.message_layout import MessageLayout

DateOrder = Literal["day-first", "month-first", "year-first"]
DecimalMark = Literal["point", "comma"]
LISTS = ("files", "heading_lines", "columns", "time_columns", "id_columns", "ignore")  # of the keys
TIME_PARTS = (
    *("date", "clock", "am-pm", "year", "month", "day", "day-of-year", "hour", "minute", "second"),
    *("millisecond", "microsecond", "nanosecond", "hhmm", "hhmmss", "day-fraction"),
    *("unix", "unix-ms", "unix-us", "unix-ns", "spreadsheet"),
)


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
    time_columns: Names = ()
    time_format: str | None = None  # one of `TIME_PARTS` for each, or a pattern of strptime
    date_order: DateOrder | None = None
    timezone: Zone | None = None
    zone_column: str | None = None
    start: str | None = None  # of rows that hold only a clock, or the time that has passed

    # Channels
    id_columns: Names | None = None  # that tell sensors apart; [] says that none does
    value_column: str | None = None  # where each row holds one value
    unit_column: str | None = None
    ignore: Names = ()  # columns to leave out
    prefix: str | None = None  # of every channel's name
    decimal: DecimalMark | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if unknown := [part for part in self.time_parts if part not in TIME_PARTS]:
            raise ValueError(
                f'time_format: "{unknown[0]}" is not one of {", ".join(TIME_PARTS)}; '
                "nor is this a pattern such as %d.%m.%Y %H:%M"
            )
        if len(set(self.time_parts)) < len(self.time_parts):
            raise ValueError("time_format names a part twice")
        counts = {len(self.time_parts), len(self.time_columns)} - {0}
        if self.time_format and len(counts) > 1:
            raise ValueError("time_format needs one word for each of time_columns")
        return self

    @property
    def time_parts(self) -> list[str]:
        """What each time column holds. Empty if `time_format` is a pattern for them all."""
        written = self.time_format or "date"
        return [] if "%" in written else written.split()

    @property
    def named_columns(self) -> tuple[str, ...]:
        """Those that a table must have."""
        single = self.zone_column, self.value_column, self.unit_column
        return *self.time_columns, *(self.id_columns or ()), *filter(None, single)

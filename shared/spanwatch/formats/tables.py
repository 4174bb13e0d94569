"""From tables of cells to readings: complete the declared layout by guessing, and apply it."""

from collections.abc import Iterable, Iterator

from spanwatch.formats.apply.autumn import RepeatedHour
from spanwatch.formats.apply.channels import Channels
from spanwatch.formats.apply.shapes import reshaped
from spanwatch.formats.apply.times import Clock
from spanwatch.formats.block import Block
from spanwatch.formats.guess.sensors import guess_sensors
from spanwatch.formats.guess.shapes import guess_shape
from spanwatch.formats.guess.statements import check_asides, with_statements
from spanwatch.formats.guess.times import guess_times
from spanwatch.formats.names import Namer
from spanwatch.formats.options import ReadOptions
from spanwatch.formats.table import Garbled, Table
from spanwatch.formats.unknown import Unknown, left_out_note
from spanwatch.site.layout import Layout


class TableReader:
    """Reads the tables of any number of files or messages, and keeps what it found."""

    def __init__(self, namer: Namer, unknown: Unknown | None = None) -> None:
        self.namer, self.unknown = namer, unknown
        self.notes: list[str] = []
        self.layouts: dict[Layout, None] = {}  # as declared and guessed, for a draft site file

    def blocks(self, tables: Iterable[Table], options: ReadOptions) -> Iterator[Block]:
        """Those of one file: a block for each sensor in each piece of each table."""
        declared = options.layout or Layout()
        autumn, garbled = RepeatedHour(self.notes, options.arrival), Garbled()
        unknown_autumn = RepeatedHour([], options.arrival)
        known: dict[int, tuple[Layout, Clock]] = {}  # for the parts of the table being read
        for table in tables:
            table.lenient, table.garbled = options.lenient, garbled
            if not table.continues:
                yield from autumn.release()
                self._put_unknown(unknown_autumn.release())
                known = {}
            shape = guess_shape(table, declared)
            parts = reshaped(table, shape)
            for number, (part, layout) in enumerate(parts):
                garbled.rows += len(part.lines)
                if number not in known:
                    layout = guess_times(part, layout, self.namer.site)
                    known[number] = layout, Clock(with_statements(part, layout, options), options)
                layout, clock = known[number]
                times, repeat = clock.take_times(part)
                check_asides(part)
                if not len(times):
                    continue
                layout = guess_sensors(part, times, layout, declared, self.namer.site)
                known[number] = layout, clock
                channels = Channels(part, times, layout, options, self.namer)
                spare = channels.unknown(self.unknown.wanted) if self.unknown else ()
                self._put_unknown(unknown_autumn.hold(b, repeat[r], clock.zone) for b, r in spare)
                for block, rows in channels.known():
                    yield autumn.hold(block, repeat[rows], clock.zone)
                self._keep(part, layout if len(parts) == 1 and not shape.dates_across else shape)
            self.notes += table.notes
            garbled.check(is_final=False)
        garbled.check(is_final=True)
        yield from autumn.release()
        self._put_unknown(unknown_autumn.release())

    def unknown_note(self) -> str:
        kept = self.unknown.names if self.unknown else ()
        return left_out_note(list(self.namer.unknown), len(kept))

    def _put_unknown(self, blocks: Iterable[Block]) -> None:
        for block in blocks:
            if self.unknown:
                self.unknown.put(block)

    def _keep(self, table: Table, layout: Layout) -> None:
        """With what the cells showed, since a shorter file of the same source may not show it."""
        shown = {"date_order": table.date_order, "separator": table.separator or None}
        shown["decimal"] = "comma" if table.decimal == "comma" else None
        unset = {key: value for key, value in shown.items() if getattr(layout, key) is None}
        self.layouts[layout.model_copy(update=unset)] = None

"""Put a whole record through the monitor's intake and screening, with none of its refits."""

from collections import defaultdict

import numpy as np
import pandas as pd

from spanwatch.alerts import Alert
from spanwatch.analyses.record import ScreenedRecord
from spanwatch.common.errors import InputError
from spanwatch.formats import Stream
from spanwatch.monitor.align.block import Block
from spanwatch.monitor.monitor import Monitor
from spanwatch.monitor.predict.drivers import NOW, Drivers
from spanwatch.monitor.predict.forecast import follow_history
from spanwatch.monitor.predict.history import History
from spanwatch.monitor.screening.status import OK, STATUSES
from spanwatch.monitor.update import Update
from spanwatch.replay import Progress, feed
from spanwatch.site.schema import RESPONSES, Site

MAX_STEPS, MAX_CELLS = 5_000_000, 120_000_000  # a cell is one channel in one step
_FAULTS_FOUND_LATE = ("stuck", "noisy", "disagrees")


def screen(
    site: Site, readings: pd.DataFrame | Stream, progress: Progress = lambda share: None
) -> ScreenedRecord:
    """Calibrate the readings, join them into steps and set faulty ones aside."""
    if isinstance(readings, Stream):
        last = max(times[-1] for times in readings.times() if len(times))
        _refuse_too_large(site, pd.Timestamp(last, tz="UTC") - readings.start)
    elif isinstance(readings.index, pd.DatetimeIndex) and len(readings) > 2:
        readings = readings.sort_index(kind="stable")
        # The last row may come from a wrong clock, and is then set aside.
        _refuse_too_large(site, readings.index[-2] - readings.index[0])
    screener = _Screener(site)
    updates = [*feed(screener, readings, progress), screener.finish()]
    alerts = {alert.id: alert for update in updates for alert in update.alerts}
    return screener.record(list(alerts.values()), [n for update in updates for n in update.notes])


def _refuse_too_large(site: Site, span: pd.Timedelta) -> None:
    steps = span // site.bridge.interval
    if steps > MAX_STEPS or steps * len(site.channels) > MAX_CELLS:
        raise InputError(
            f"{site.bridge.id}: {steps:,} steps of {len(site.channels):,} channels are too many "
            f"to analyse (at most {MAX_STEPS:,} steps and {MAX_CELLS:,} values): "
            "choose a longer interval in the site file, or fewer files"
        )


class _Screener(Monitor):
    """A monitor that keeps each screened step, and runs no model of a response."""

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self.leave_limits()
        self._state.aligner.thins_gaps = False
        self._kept: dict[str, bytearray] = defaultdict(bytearray)
        self._count, self._thermometers_due = 0, 48

    def _advance(self, step: int, readings: np.ndarray, update: Update) -> None:
        context, pipeline, kept = self._state.context, self._state.pipeline, self._kept
        drivers = pipeline.drivers
        muted, _ = context.exclusions.at(step, context.grid, context.site.index)
        kept["statuses"] += pipeline.judge(context, step, readings, muted).tobytes()
        kept["measured"] += (readings["value"] - pipeline.datums.shifts).tobytes()
        kept["doubts"] += drivers.state["doubt"].tobytes()
        for name in ("calendar", "memory", "known", "unsettled"):
            kept[name] += getattr(drivers, name).tobytes()
        self._count += 1
        if self._count >= self._thermometers_due:
            self._fit_thermometers(drivers, self._count * context.grid.hours / 24)

    def _start_again(self, first_row: Block, update: Update) -> None:
        super()._start_again(first_row, update)
        self._kept, self._count, self._thermometers_due = defaultdict(bytearray), 0, 48

    def _fit_thermometers(self, drivers: Drivers, days: float) -> None:
        count = drivers.thermometer_count
        known = self._table("known", drivers.known)[:, :count]
        felt = self._table("memory", drivers.memory)[:, :count, NOW]
        drivers.thermometers.fit(np.where(known, felt, np.nan), days)
        self._thermometers_due += max(self._count // 10, 8)

    def _table(self, name: str, like: np.ndarray) -> np.ndarray:
        return np.frombuffer(self._kept[name], like.dtype).reshape(self._count, *like.shape)

    def record(self, alerts: list[Alert], notes: list[str]) -> ScreenedRecord:
        site, context, count = self.site, self._state.context, self._count
        if not count:
            raise InputError(f"{site.bridge.id}: there are no readings to analyse")
        drivers, responses = self._state.pipeline.drivers, site.indices(*RESPONSES)
        rows = np.zeros(count, History.new(len(drivers.channels), len(responses)).buffer.dtype)
        rows["step"] = np.arange(-count, 0) + self._state.aligner.watermark
        rows["width"] = 1
        for name in ("calendar", "memory", "known", "unsettled"):
            rows[name] = self._table(name, getattr(drivers, name))
            del self._kept[name]
        rows["doubts"] = self._table("doubts", drivers.state["doubt"])
        measured = self._table("measured", np.zeros(len(site.channels)))
        statuses = self._table("statuses", np.zeros(len(site.channels), np.int8))
        origins, statistics = np.zeros(len(responses)), self._state.pipeline.screen.statistics
        record = ScreenedRecord(
            context, measured, statuses, rows, origins, drivers, statistics, notes
        )
        for alert in alerts:
            if alert.category == "sensor" and alert.type in _FAULTS_FOUND_LATE:
                _take_back(record, alert)
        for response, index in enumerate(responses):
            values = record.values[:, index]
            origins[response] = values[np.isfinite(values).argmax()]
            rows["values"][:, response] = values - origins[response]
        follow_history(rows)
        return record


def _take_back(record: ScreenedRecord, alert: Alert) -> None:
    """Disbelieve what a sensor said between the start of its fault and the discovery."""
    start, stop = record.times.searchsorted([alert.onset, alert.raised])
    for name in alert.channels:
        statuses = record.statuses[start:stop, record.site.index[name]]
        statuses[statuses == OK] = STATUSES.index(alert.type)
        if record.site.index[name] in record.drivers.channels:
            record.rows["known"][start:stop, record.driver(name)] = False

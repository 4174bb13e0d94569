"""What must be said beside an alert, so that a report does not seem to contradict itself."""

from datetime import datetime

import numpy as np

from spanwatch.alerts import Alert
from spanwatch.common.grid import nanoseconds, to_instant, to_moment
from spanwatch.monitor.screening.status import STATUSES
from spanwatch.site.wording import amount, when
from spanwatch_services.console.totals import ChannelTotals
from spanwatch_services.runtime.bridge_state import BridgeState
from spanwatch_services.store import Store, series

_SET_ASIDE = {
    "spike": "set aside as a spike",
    "suspect": "set aside as doubtful",
    "excluded": "struck out",
    "out_of_range": "set aside as outside the sensor's range",
    "sentinel": "set aside as a logger's code for no value",
}


def on_extreme(
    store: Store, state: BridgeState, alert: Alert, totals: ChannelTotals, start: datetime
) -> str:
    """Why a limit alert names a reading beyond its channel's range in the period, if it does."""
    if alert.category != "limit" or alert.type not in ("high", "low") or alert.size is None:
        return ""
    is_high = alert.type == "high"
    word, extreme = ("highest", totals.maximum) if is_high else ("lowest", totals.minimum)
    if extreme is None:
        rest = "The channel has no sound reading in the period."
    elif (alert.size <= extreme if is_high else alert.size >= extreme) or _is(extreme, alert.size):
        return ""
    else:
        rest = f"The {word} sound reading of the period was {amount(extreme, alert.unit, 5)}."
    return f"The {amount(alert.size, alert.unit, 5)} {_fate(store, state, alert, start)}. {rest}"


def on_withdrawal(then: Alert, now: Alert | None) -> str:
    """The plots show the readings as corrected since, so this much of the future is told."""
    if now and now.ending and now.ending.what == "withdrawn" and now.ending not in then.reports:
        return f"It was withdrawn after the period, on {when(now.ending.time)}: {now.ending.text}."
    return ""


def _fate(store: Store, state: BridgeState, alert: Alert, start: datetime) -> str:
    """Of the reading that the alert names."""
    interval, told = nanoseconds(state.site.bridge.interval), to_instant(alert.last_paged.time)
    until = to_instant(alert.cleared or state.last_step or alert.raised) + interval
    with store.database.reading() as db:
        since = to_instant(alert.onset) - interval + 1
        [steps] = series.read(db, state.id, alert.channels[:1], since, until)
    own = steps[_is(steps["maximum" if alert.type == "high" else "minimum"], alert.size or 0)]
    if not len(own):  # its value was not kept
        own = steps[(steps["time"] <= told) & (told < steps["time"] + interval)]
    if not len(own) and (not state.last_step or alert.last_paged.time > state.last_step):
        return "is in a step that has yet to close"
    if len(own) and to_moment(own["time"][0]) < start:
        return "came before this period"
    if len(own) and not series.is_sound(own)[0]:
        status = STATUSES[own["status"][0]]
        return f"was {_SET_ASIDE.get(status, f'set aside, as its step was marked {status}')}"
    return "was set aside or corrected, or its step has yet to close"


def _is(stored: float | np.ndarray, value: float) -> np.ndarray:
    """Extremes are stored in single precision."""
    return np.isclose(stored, value, rtol=1e-6, atol=0)

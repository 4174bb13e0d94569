"""What a channel's values show it to be, whatever its name."""

import numpy as np
import pandas as pd

from spanwatch.site.schema import Kind

_WEATHER = -45, 70  # °C
_WIRE = 400, 6000  # Hz, of a vibrating wire; a bridge's own frequencies are far lower
_ENOUGH = 100  # readings, to judge a channel by its behaviour
_COMPARED = 3000  # rows, in the search for twins


def ruled_out(values: pd.Series) -> set[Kind]:
    """The drivers that cannot have these values. A temperature may be in °C, °F or K."""
    given = values.dropna().to_numpy()

    def share(low: float, high: float) -> float:
        return float(np.mean((low <= given) & (given <= high))) if len(given) else 1

    shares: dict[Kind, float] = {
        "temperature": share(-60, 160) + share(220, 340),
        "humidity": share(0, 110),
        "wind": share(0, 360),
        "rain": share(0, np.inf),
    }
    return {kind for kind, fitting in shares.items() if fitting <= 0.3}


def is_like_weather(values: pd.Series) -> bool:
    """Whether most values lie in the range of weather in °C, and vary as it does."""
    mild = values[values.between(*_WEATHER)]
    if 2 * len(mild) <= values.count():
        return False
    width = mild.max() - mild.min()
    return width > 0.5 and (abs(mild.median()) > 2 or width > 5)  # as a zeroed gauge does not


def follows(values: pd.Series, thermometers: pd.DataFrame, closely: bool) -> bool:
    """Whether it reads as one of these does. A joint follows them too, but on its own scale."""
    degrees, least, factor = (1.5, 0.97, 1.2) if closely else (5, 0.85, 2)
    for name in thermometers:
        both = pd.concat([values, thermometers[name]], axis=1).dropna().to_numpy().T
        both = both[:, (_WEATHER[0] < both).all(axis=0) & (both < _WEATHER[1]).all(axis=0)]
        if both.shape[1] >= _ENOUGH and np.median(np.abs(both[0] - both[1])) < degrees:
            own, other = both.std(axis=1)
            if own / factor < other < own * factor and np.corrcoef(both)[0, 1] > least:
                return True
    return False


def is_counter(values: pd.Series) -> bool:
    """Whole numbers that rise with nearly every row, or often and never fall."""
    given = values.dropna().to_numpy()
    steps, is_whole = np.diff(given), not (given % 1).any()
    if len(steps) >= _ENOUGH and is_whole and steps.min() >= 0 and np.mean(steps > 0) > 0.3:
        return True
    if len(steps) < 4 or not is_whole:
        return False
    return bool(np.mean(steps > 0) > 0.95 and (len(steps) >= 20 or np.ptp(steps) == 0))


def is_switch(values: pd.Series) -> bool:
    return values.count() >= _ENOUGH and set(values.dropna()) == {0, 1}


def is_wire_frequency(values: pd.Series) -> bool:
    return bool(values.count() and _WIRE[0] < values.median() < _WIRE[1])


def wraps_round(values: pd.Series) -> bool:
    """Whether these are degrees that now and then pass through north."""
    given = values.dropna().to_numpy()
    if not ((given >= 0) & (given <= 360)).all():
        return False
    steps = np.abs(np.diff(given))
    return bool((steps > 330).sum() > (np.abs(steps - 180) <= 60).sum() + 2)


def is_sunshine(values: pd.Series) -> bool:
    """Nothing for some hours of every night, and hundreds of W/m² by day."""
    values = values.dropna()
    if len(values) < _ENOUGH:
        return False
    low, night, peak = np.quantile(values.to_numpy(), [0.01, 0.15, 0.99])
    if not 150 < peak < 1500 or low <= -0.01 * peak or night > 0.005 * peak:
        return False
    hourly = values.groupby(pd.DatetimeIndex(values.index).hour).quantile(0.9)
    is_dark = hourly.abs() < 0.005 * peak
    return len(hourly) == 24 and 5 <= is_dark.sum() <= 16


def is_rain(values: pd.Series) -> bool:
    """Nothing for most of the time, and several wet spells that end."""
    values = values.dropna()
    if len(values) < 10 * _ENOUGH or not 0.1 < (peak := values.quantile(0.998)) < 200:
        return False
    is_wet = values.abs() > 0.001 * peak
    spells = (is_wet & ~is_wet.shift(fill_value=False)).sum()
    return bool(
        is_wet.mean() < 0.25 and values.min() > -0.01 * peak and 3 <= spells < is_wet.sum() / 2
    )


def twins(frame: pd.DataFrame) -> dict[str, str]:
    """Each channel that repeats another on a different zero or scale, with the one to keep.

    That is the one whose zero jumps least or, failing that, the first.
    """
    rows = np.unique(np.linspace(0, max(len(frame) - 2, 0), _COMPARED).astype(int))
    if len(frame) < _ENOUGH:
        return {}
    values = frame.to_numpy()
    changes = values[rows + 1] - values[rows]
    signs = np.nan_to_num(np.sign(changes)).astype(np.float32)
    moved = np.abs(signs).T @ np.abs(signs)
    alike = np.triu((np.abs(signs.T @ signs) > 0.95 * moved) & (moved >= _ENOUGH / 2), 1)
    found: dict[str, str] = {}
    for pair in np.argwhere(alike)[: 20 * frame.shape[1]]:
        names = [str(frame.columns[index]) for index in pair]
        if not found.keys() & names and (scale := _scale(*changes[:, pair].T)):
            first, second = (np.nanmax(np.abs(np.diff(frame[name].dropna()))) for name in names)
            kept, twin = names[::-1] if first > 3 * abs(scale) * second else names
            found[twin] = kept
    return found


def _scale(one: np.ndarray, other: np.ndarray) -> float | None:
    """The factor between two channels' changes, if nearly every change has the same."""
    moved = np.isfinite(one + other) & ((one != 0) | (other != 0))
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = one[moved] / other[moved]
        scale = float(np.median(ratios))
        is_exact = np.mean(np.abs(ratios / scale - 1) < 0.005) > 0.9
    return scale if is_exact and one[moved].std() > 0.1 * np.abs(one[moved]).mean() else None

"""Choose a model's inputs: those that work now, have a long record, and move with the channel."""

from collections.abc import Sequence

import numpy as np

from spanwatch.monitor.predict.drivers import NOW
from spanwatch.monitor.predict.features import MAX_DRIVERS, MAX_NEIGHBOURS, MAX_THERMOMETERS
from spanwatch.site.schema import RESPONSES, Site

RECENT = 6  # an input that has missed this many of the channel's readings is dropped
KEPT_SHARE = 0.7  # of the rows, after asking that every input be there
SAMPLE = 2000
TWINS = 0.99999  # the correlation of two channels' changes, if they are one gauge twice


def related_responses(site: Site) -> np.ndarray:
    """Response × response: joined by a formula, so no evidence for each other."""
    inputs = np.zeros((len(site.channels),) * 2, bool)
    for name, used in site.rests_on.items():
        inputs[site.index[name], [site.index[each] for each in used]] = True
    shared = inputs[site.indices(*RESPONSES)].astype(np.float32)
    return shared @ shared.T > 0


def choose_drivers(
    rows: np.ndarray,
    own: np.ndarray,
    channel: int,
    thermometers: int,
    healthy: np.ndarray,
    present: Sequence[int] = (),
    recent: int = RECENT,
) -> list[int]:
    """Drivers for the channel, whose readings are the rows `own`; thermometers come first.

    The `present` ones are kept for as long as they qualify.
    """
    known, sample = rows["known"][own], own[:: len(own) // SAMPLE + 1]
    working = healthy & known[-recent:].any(axis=0)
    working &= known.sum(axis=0) >= min(len(own) / 4, 1000)
    likeness = _likeness(
        np.diff(rows["memory"][sample, :, NOW], axis=0), np.diff(rows["values"][sample, channel])
    )
    ranked = np.argsort(-likeness, kind="stable")
    order = [int(driver) for driver in dict.fromkeys([*present, *ranked]) if working[driver]]
    heat = [driver for driver in order if driver < thermometers]
    others = [driver for driver in order if driver >= thermometers][
        : MAX_DRIVERS - MAX_THERMOMETERS
    ]
    # Temperature is worth losing rows for, so the bar is set by the best thermometer's record.
    enough = KEPT_SHARE * (known[:, heat].sum(axis=0).max() if heat else len(own))
    return _keep(known, heat[:MAX_THERMOMETERS] + others, enough, MAX_DRIVERS)


def choose_neighbours(
    rows: np.ndarray,
    own: np.ndarray,
    channel: int,
    allowed: np.ndarray,
    present: list[int],
    recent: int = RECENT,
) -> list[int]:
    """The responses that move most like this one, without being the same gauge.

    The `present` ones are kept for as long as they qualify.
    """
    sample = own[:: len(own) // SAMPLE + 1]
    moves = np.diff(rows["values"][sample], axis=0)
    likeness = _likeness(moves, moves[:, channel])
    working = allowed & np.isfinite(rows["values"][own[-recent:]]).any(axis=0)
    working &= likeness < TWINS * likeness[channel]
    ranked = np.argsort(-likeness, kind="stable")
    order = [int(other) for other in dict.fromkeys([*present, *ranked]) if working[other]]
    known = np.isfinite(rows["values"][sample])
    return _keep(known, order, KEPT_SHARE * len(sample), MAX_NEIGHBOURS)


def _likeness(columns: np.ndarray, target: np.ndarray) -> np.ndarray:
    columns, target = np.nan_to_num(columns).astype(float), np.nan_to_num(target).astype(float)
    return abs(target @ columns) / (np.linalg.norm(columns, axis=0) + 1e-300)


def _keep(known: np.ndarray, order: list[int], enough: float, most: int) -> list[int]:
    kept: list[int] = []
    together = np.ones(len(known), bool)
    for column in order:
        if len(kept) < most and (together & known[:, column]).sum() >= enough:
            together &= known[:, column]
            kept.append(column)
    return sorted(kept)

"""`explore`: the Forth Road Bridge study's survey of a record, on any bridge's readings."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

import numpy as np
import pandas as pd

from spanwatch.analyses import cycles, relations
from spanwatch.analyses.cycles import Correlogram
from spanwatch.analyses.learner import Learner
from spanwatch.analyses.record import ScreenedRecord, check_names
from spanwatch.analyses.screening import screen
from spanwatch.common.errors import InputError
from spanwatch.formats import Stream
from spanwatch.monitor.predict.pca import Pca
from spanwatch.monitor.screening.status import MAINTENANCE, MISSING, OK, SILENT, STATUSES
from spanwatch.replay import Progress
from spanwatch.site.schema import RESPONSES, Kind, Site

MAX_CHANNELS = 1000  # every pair is compared
IN_DETAIL, SCORED_STEPS = 4, 2000
CLEAR = 0.5  # the correlation below which a lag means little


@dataclass
class Exploration:
    """Tables of every channel; `decompositions` and `correlograms` only of those in detail."""

    record: ScreenedRecord
    quality: pd.DataFrame
    correlations: pd.DataFrame
    predictors: pd.DataFrame
    scree: pd.DataFrame
    loadings: pd.DataFrame
    scores: pd.DataFrame
    cycles: pd.DataFrame
    thermal: pd.DataFrame
    decompositions: dict[str, pd.DataFrame]
    correlograms: dict[str, Correlogram]


def explore(
    site: Site,
    readings: pd.DataFrame | Stream,
    channels: Sequence[str] = (),
    progress: Progress = lambda share: None,
) -> Exploration:
    """Survey every channel. `channels` are those to decompose in detail: by default, four."""
    check_names(site, channels, get_args(Kind))
    if len(site.channels) > MAX_CHANNELS:
        raise InputError(f"{site.bridge.id}: at most {MAX_CHANNELS:,} channels can be explored")
    record = screen(site, readings, lambda share: progress(0.4 * share))
    modelled = (*RESPONSES, "traffic")
    kinds = modelled if record.usable(*modelled) and not channels else get_args(Kind)
    detailed, names = record.choose(channels, kinds, IN_DETAIL), record.usable()

    learner, lags = Learner(record), relations.ThermalLags(record)
    groups, patterns, thermal, decompositions, correlograms = [], [], [], {}, {}
    for done, name in enumerate(names):
        progress(0.4 + 0.6 * done / len(names))
        group, *r2 = relations.predictors(record, name)
        groups.append([name, ", ".join(group), *r2])
        parts = cycles.decompose(record, name)
        shares, found = cycles.variance_shares(parts), cycles.correlogram(record, name)
        order = dict(zip("pdq", found.order, strict=True))
        patterns.append({"channel": name, **shares, "differenced": found.season, **order})
        if name in detailed:
            decompositions[name], correlograms[name] = parts, found
        if site.channels[name].is_response and (lag := lags.find(name)):
            thermal.append(_thermal(learner, name, lag))

    pattern_columns = ["channel", "trend", *cycles.CYCLES, "remainder", "differenced", *"pdq"]
    thermal_columns = ["channel", "unit", "per_degree", "thermometer", "lag_hours", "correlation"]
    return Exploration(
        record,
        pd.DataFrame([_quality(record, name) for name in site.names]),
        relations.correlations(record, names),
        pd.DataFrame(groups, columns=["channel", "predictors", "r2_fitted", "r2_later"]),
        *_components(record, [n for n in names if site.channels[n].kind != "health"]),
        pd.DataFrame(patterns, columns=pattern_columns),
        pd.DataFrame(thermal, columns=thermal_columns),
        decompositions,
        correlograms,
    )


def _quality(record: ScreenedRecord, name: str) -> dict[str, object]:
    channel, read = record.site.channels[name], record.read_at(name)
    counts = np.bincount(record.statuses[:, record.site.index[name]], minlength=len(STATUSES))
    total, faults = counts.sum(), counts.copy()
    faults[[OK, MAINTENANCE, MISSING, SILENT]] = 0
    values = pd.Series(record.series(name))
    longest = np.diff(read, prepend=-1, append=total).max() - 1
    return {
        "channel": name,
        "kind": channel.kind,
        "unit": channel.unit,
        "readings": len(read),
        "sound": counts[OK] / total,
        "missing": (counts[MISSING] + counts[SILENT]) / total,
        "faulty": faults.sum() / total,
        "main_fault": STATUSES[faults.argmax()] if faults.any() else "",
        "longest_gap_hours": longest * record.context.grid.hours,
        "minimum": values.min(),
        "mean": values.mean(),
        "maximum": values.max(),
    }


def _thermal(learner: Learner, name: str, lag: relations.Lag) -> dict[str, object]:
    record, hours = learner.record, learner.record.context.grid.hours
    model = learner.fit_for_slope(name, learner.drivers(name, False))
    inputs = model.fit.inputs if model else None
    return {
        "channel": name,
        "unit": record.site.channels[name].unit,
        "per_degree": inputs["per_degree"] if inputs and inputs["thermometer_count"] else np.nan,
        "thermometer": lag.thermometer,
        "lag_hours": lag.steps * hours if abs(lag.correlation) >= CLEAR else np.nan,
        "correlation": lag.correlation,
    }


def _components(
    record: ScreenedRecord, names: list[str]
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """The monitor's PCA, of all channels: its scree, loadings and scores."""
    columns = [record.site.index[name] for name in names]
    rows = np.flatnonzero(np.isfinite(record.values)[:, columns].sum(axis=1) >= 2)
    pca = Pca.fit(record.values[np.ix_(rows[relations.sample(len(rows), 20_000)], columns)], 1.0)
    if pca is None:
        return pd.DataFrame(), pd.DataFrame(), pd.DataFrame()
    pca.noise = max(pca.noise, 0.1)  # or a step with few channels gets wild minor scores
    largest = pca.components[np.arange(len(pca.components)), abs(pca.components).argmax(axis=1)]
    pca.components *= np.sign(largest)[:, None]  # the sign is arbitrary, so fix it
    labels = [f"PC{number + 1}" for number in range(len(pca.components))]
    scree = {"component": labels, "explained": pca.explained, "cumulative": pca.explained.cumsum()}
    rows = rows[relations.sample(len(rows), SCORED_STEPS)]
    scores = [pca.project(row) for row in record.values[np.ix_(rows, columns)]]
    return (
        pd.DataFrame(scree),
        pd.DataFrame(pca.components.T, pd.Index(names, name="channel"), labels).reset_index(),
        pd.DataFrame(scores, record.times[rows], labels),
    )

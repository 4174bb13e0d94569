"""A monitor of version 1, with its models fitted anew to the history that it held."""

import numpy as np

from spanwatch.common.grid import Grid
from spanwatch.monitor.align.aligner import StepAligner
from spanwatch.monitor.align.calibration import Calibration
from spanwatch.monitor.align.tallies import TALLY
from spanwatch.monitor.archive import Arrays, Json, read
from spanwatch.monitor.context import Context
from spanwatch.monitor.incidents.traffic import TrafficWatch
from spanwatch.monitor.pipeline import Pipeline
from spanwatch.monitor.predict.drivers import Drivers
from spanwatch.monitor.predict.predictor import Step
from spanwatch.monitor.predict.responses import Responses
from spanwatch.monitor.predict.traffic import Traffic
from spanwatch.monitor.predict.training import BY_DRIVERS
from spanwatch.monitor.screening.faults import Faults
from spanwatch.monitor.screening.screen import Screen
from spanwatch.monitor.snapshot import State
from spanwatch.monitor.upgrade.episodes import take_over_episodes
from spanwatch.monitor.upgrade.ledger import old_agenda, old_ledger, old_limits
from spanwatch.site.schema import Site


def monitor_of_version_1(state: Json, arrays: Arrays) -> State:
    site, grid = read(Site, state["context"]["site"], arrays), Grid(**state["context"]["grid"])
    context, aligner = (
        Context(site, grid, old_ledger(state)),
        read(StepAligner, state["joiner"], arrays),
    )
    aligner.pending = {step: tallies.astype(TALLY) for step, tallies in aligner.pending.items()}
    return State(
        context=context,
        calibration=Calibration.new(site),
        limits=old_limits(state, arrays),
        aligner=aligner,
        pipeline=_pipeline(state, arrays, context, max(aligner.watermark, 0) - 1),
        agenda=old_agenda(state),
    )


def _pipeline(state: Json, arrays: Arrays, context: Context, last_step: int) -> Pipeline:
    old, new = state["pipeline"], Pipeline.new(context)
    new.screen, new.faults = (
        read(Screen, old["screen"], arrays),
        read(Faults, old["faults"], arrays),
    )
    new.drivers = read(Drivers, old["structure"]["drivers"], arrays)
    new.reported[:] = arrays[old["reported"]]
    unread = np.full(len(context.site.channels), np.nan)
    step = Step(context, last_step, unread, np.isfinite(unread), new.screen.statistics, new.drivers)

    # One record held the fields of both the predictor and the watch.
    new.traffic_watches = [read(TrafficWatch, each, arrays) for each in old["traffic"]]
    for before, traffic in zip(old["traffic"], new.traffic, strict=True):
        _resume_traffic(before, arrays, traffic, step)

    before, structure = old["structure"], new.structure
    _resume_responses(before, arrays, structure.responses, step)
    structure.overview.rows_seen = before["rows_seen"]
    take_over_episodes(state, structure, step)
    for response in np.flatnonzero(arrays[before["models"]["linear"]]["fitted"][:, BY_DRIVERS]):
        structure.evidence.start_again(structure.responses.refit(step, int(response)), context.grid)
    return new


def _resume_traffic(old: Json, arrays: Arrays, traffic: Traffic, step: Step) -> None:
    for name in ("week", "differences", "steps"):
        getattr(traffic, name)[:] = arrays[old[name]]
    traffic.count = old["count"]
    traffic.learn(step, np.full(1, np.nan))


def _resume_responses(old: Json, arrays: Arrays, responses: Responses, step: Step) -> None:
    past = arrays[old["history"]["buffer"]][: old["history"]["length"]]
    rows = np.zeros(len(past), responses.history.buffer.dtype)
    for name in ("step", "width", "calendar", "unsettled", "memory", "values", "known"):
        rows[name] = past[name]
    responses.resume(rows, arrays[old["models"]["state"]]["origin"])
    counted = ["seen", "first_step"]
    responses.schedule.entries[counted] = arrays[old["schedule"]["entries"]][counted]

    responses.state["judged_until"] = step.number + 1
    watched_from = responses.state["watched_from"]
    for response in np.flatnonzero(arrays[old["detectors"]["filters"]]["scales"][:, BY_DRIVERS]):
        responses.fit(step.context, int(response))  # which finds the end of its first days
        watched_from[response] = min(watched_from[response], step.number + 1)

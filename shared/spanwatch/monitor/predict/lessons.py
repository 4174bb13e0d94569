"""What a response may learn from: the channels that are sound, and the rows that are healthy."""

import numpy as np

from spanwatch.common.compiled import Record
from spanwatch.monitor.context import Context
from spanwatch.monitor.predict import selection, training
from spanwatch.monitor.predict.drivers import Drivers
from spanwatch.monitor.predict.features import complete
from spanwatch.monitor.predict.responses import Responses
from spanwatch.monitor.screening.status import SILENT
from spanwatch.site.schema import RESPONSES, Site


def related_responses(site: Site) -> np.ndarray:
    """Response × response: joined by a formula, so no evidence for each other."""
    inputs = np.zeros((len(site.channels),) * 2, bool)
    for name, used in site.rests_on.items():
        inputs[site.index[name], [site.index[each] for each in used]] = True
    shared = inputs[site.indices(*RESPONSES)].astype(np.float32)
    return shared @ shared.T > 0


def choose_inputs(
    rows: np.ndarray,
    response: int,
    models: Responses,
    drivers: Drivers,
    habits: np.ndarray,
    related: np.ndarray,
    keep: bool,
) -> tuple[list[int], list[int]]:
    """The response's drivers and neighbours. Trees are tied to them, so a refit may `keep` them."""
    own = np.flatnonzero(np.isfinite(rows["values"][:, response]))
    if len(own) < training.MIN_ROWS:
        return [], []
    # A silent channel's alert lasts some readings longer, but it is of use from its first.
    sound = (habits["fault"] == 0) | ((habits["fault"] == SILENT) & (habits["good_run"] > 0))
    count, healthy = drivers.thermometer_count, sound[drivers.channels]
    healthy[:count] &= ~drivers.thermometers.state["faulty"]
    allowed = ~related & sound[models.channels] & (~models.alerted | models.alerted[response])
    used, near = (models.drivers(response), models.neighbours(response)) if keep else ([], [])
    return (
        selection.choose_drivers(rows, own, response, count, healthy, used),
        selection.choose_neighbours(rows, own, response, allowed, near),
    )


def fit_view(
    context: Context,
    rows: np.ndarray,
    channels: np.ndarray,
    response: int,
    model: Record,
    forest: np.ndarray | None,
) -> training.Trained | None:
    """Fit one view on the rows that it may learn from. `channels` are those of all responses."""
    exclusions, grid, names = context.exclusions, context.grid, context.site.names
    steps, channel = np.ascontiguousarray(rows["step"]), names[channels[response]]
    usable = complete(model, rows, response) & ~exclusions.during(channel, steps, grid, "muted")
    learnt = ~exclusions.during(channel, steps, grid, "excluded")
    segments = exclusions.segments(channel, steps, grid)
    for other in (names[i] for i in channels[model["neighbours"][: model["neighbour_count"]]]):
        usable &= ~(learnt & exclusions.during(other, steps, grid, "excluded", "muted"))
        segments += exclusions.segments(other, steps, grid)
    chosen, tuned = np.flatnonzero(usable), context.site.trees.get(channel)
    return training.train(
        model, rows, response, chosen, learnt[chosen], segments[chosen], forest, grid, tuned
    )

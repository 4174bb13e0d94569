"""The bridges in service as arrays: their chances with no repairs, their stakes and their costs."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from spanwatch.common.errors import InputError
from spanwatch.condition.budget.effects import Bridge, Rules, treat
from spanwatch.condition.budget.inputs import Treatment
from spanwatch.condition.continuous import transition
from spanwatch.condition.inventory import OVERALL
from spanwatch.condition.model import ConditionModel
from spanwatch.condition.outlook import NO_REPAIRS
from spanwatch.condition.planning import SEVERITY_STEP, bridge_amounts, from_now, plan
from spanwatch.condition.policy import Policy
from spanwatch.condition.reading.headings import find_named, simplify
from spanwatch.formats.table import listing, quote
from spanwatch.site.wording import counted

MAX_BRIDGE_YEARS = 1_000_000


@dataclass(frozen=True)
class Network:
    """Arrays run by bridge first. `effects` explains `below`, `ratio` and `ahead`."""

    model: ConditionModel
    years: np.ndarray  # of the calendar
    discount: np.ndarray
    components: list[str]
    level: np.ndarray  # bridge × component at the last inspection; past the best if it has none
    below: np.ndarray
    ratio: np.ndarray
    ahead: np.ndarray  # for each distinct pace of a component
    pace: np.ndarray  # bridge × component: the row of `ahead`
    treatments: tuple[Treatment, ...]
    rules: Rules
    cost: np.ndarray  # bridge × treatment
    is_cost_guessed: np.ndarray
    consequence: np.ndarray
    consequence_name: str | None  # of its column
    size: np.ndarray  # in which the share of Poor is measured

    @property
    def is_poor_now(self) -> np.ndarray:
        return self.level.min(1) < self.rules.not_poor

    @property
    def poor_share_now(self) -> float:
        return float(self.size @ self.is_poor_now / self.size.sum())

    def bridge(self, at: int, ready: np.ndarray | None = None) -> Bridge:
        ready = np.zeros(len(self.components), np.int64) if ready is None else ready
        return Bridge(self.below[at], self.ratio[at], self.ahead[self.pace[at]], ready)

    def treated(self, jobs: Iterable[tuple[int, int, int]], rules: Rules) -> np.ndarray:
        """`below` after these jobs: a bridge, a year from 0 and a treatment, in order of year."""
        below = self.below.copy()
        for at, year, treatment in jobs:
            treat(self.bridge(at), below[at], rules, treatment, year, self.model.scale.size - 1)
        return below

    def chance_below(self, below: np.ndarray, level: int) -> np.ndarray:
        """Of each bridge as a whole, by year."""
        independent = 1 - np.prod(1 - below[..., level], axis=1, dtype=float)
        return (independent * self.ratio[..., level]).clip(0, 1)

    def harm(self, below: np.ndarray) -> np.ndarray:
        """Each bridge's chance of Poor times its severity, by year."""
        steps = self.rules.severity
        return np.sum(
            [step * self.chance_below(below, at) for at, step in enumerate(steps)], axis=0
        )

    def remedies(self, level: int) -> np.ndarray:
        """Which treatments take a whole bridge from this level out of Poor."""
        rules = self.rules
        applies = rules.covers.all(1) & (rules.worst <= level) & (level <= rules.best)
        return applies & (rules.after[:, level] >= rules.not_poor)


def build_network(
    model: ConditionModel,
    policy: Policy,
    treatments: tuple[Treatment, ...],
    share_of: str | None,
    kept: Iterable[str],
    notes: list[str],
) -> Network:
    """`kept` names bridges that stay in, however long ago they were inspected."""
    now, ranked = policy.now(model), plan(model, policy, dict.fromkeys(kept, "kept"))
    if retired := int(ranked["likely_retired"].sum()):
        notes.append(f"Long uninspected, so taken to be retired: {counted(retired, 'bridge')}.")
    model = model.select(ranked["bridge"][~ranked["likely_retired"]])
    if not 0 < (count := len(model.bridges)) <= MAX_BRIDGE_YEARS // policy.years:
        most = f"from 1 to {MAX_BRIDGE_YEARS // policy.years:,} bridges"
        raise InputError(f"a budget over {policy.years} years is for {most}, not {count:,}")
    components = [name for name in model.outlooks if name != OVERALL] or [OVERALL]
    rules = _rules(model, treatments, components)

    named = [share_of, *(treatment.per for treatment in treatments)]
    sizes = {name: _sizes(model, name, notes) for name in dict.fromkeys(named) if name}
    ones = np.ones(count), np.zeros(count, bool)
    per = [sizes.get(treatment.per or "", ones) for treatment in treatments]
    size = sizes.get(share_of or "", ones)[0]
    stakes = policy.cost if policy.consequence is None else policy.consequence
    consequence = size if stakes is None else bridge_amounts(model, stakes, 1.0)

    below = np.stack([_below(model, now, policy.years, name) for name in components], axis=1)
    independent = 1 - np.prod(1 - below, axis=1, dtype=float)
    overall = _below(model, now, policy.years, OVERALL)
    level, pace, ahead = _chains(model, components, policy.years)
    return Network(
        model=model,
        years=now.year + 1 + np.arange(policy.years),
        discount=(1 + policy.discount_rate) ** -np.arange(1.0, policy.years + 1),
        components=components,
        level=level,
        below=below,
        ratio=((overall + 1e-9) / (independent + 1e-9)).astype(np.float32),
        ahead=ahead,
        pace=pace,
        treatments=treatments,
        rules=rules,
        cost=np.column_stack([t.cost * p[0] for t, p in zip(treatments, per, strict=True)]),
        is_cost_guessed=np.column_stack([guessed for _, guessed in per]),
        consequence=np.nan_to_num(consequence, nan=np.nanmedian(consequence)),
        consequence_name=share_of
        if stakes is None
        else stakes
        if isinstance(stakes, str)
        else None,
        size=size,
    )


def _rules(
    model: ConditionModel, treatments: tuple[Treatment, ...], components: list[str]
) -> Rules:
    covers = np.zeros((len(treatments), len(components)), bool)
    for row, treatment in zip(covers, treatments, strict=True):
        row[:] = not treatment.components
        for name in treatment.components:
            if not (found := find_named(name, components)):
                rated = "the whole bridge" if components == [OVERALL] else listing(components)
                raise treatment.error(f"no component {quote(name)}; the inspections rate {rated}")
            row[components.index(found)] = True
    worst, best, after = zip(*(each.levels(model.scale) for each in treatments), strict=True)
    not_poor = model.scale.poor + 1
    severity = SEVERITY_STEP ** np.arange(not_poor)[::-1]  # of each Poor level
    steps = np.append(0, -np.diff(severity, append=0))
    return Rules(covers, np.array(worst), np.array(best), np.array(after), not_poor, steps)


def _sizes(model: ConditionModel, name: str, notes: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """A column's values, and which are guessed. An unknown size must not make work free."""
    columns = list(model.bridges.columns)
    found = find_named(name, columns)
    if not found and simplify(name) == "deckarea" and {"length_m", "width_m"} <= set(columns):
        values = bridge_amounts(model, "length_m", 0) * bridge_amounts(model, "width_m", 0)
    else:
        values = bridge_amounts(model, found or name, 0)
    if (unknown := ~(values > 0)).all():
        raise InputError(f"column {quote(name)} holds no numbers above 0")
    median = np.median(values[~unknown])
    if unknown.any():
        lacking = counted(int(unknown.sum()), "bridge")
        notes.append(f"No {quote(name)} for {lacking}, so the median of {median:,.6g} stands in.")
    return np.where(unknown, median, values), unknown


def _below(model: ConditionModel, now: pd.Timestamp, years: int, component: str) -> np.ndarray:
    below = np.zeros((len(model.bridges), years, model.scale.size + 1), np.float32)
    chances = from_now(model, now, years, NO_REPAIRS, component)
    below[model.outlooks[component].bridge, :, 1:-1] = chances[:, 1:]
    below[..., -1] = 1
    return below


def _chains(
    model: ConditionModel, components: list[str], years: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`level`, `pace` and `ahead`."""
    shape, size = (len(model.bridges), len(components)), model.scale.size
    level, pace, matrices = np.full(shape, size), np.zeros(shape, int), list[np.ndarray]()
    for column, name in enumerate(components):
        outlook = model.outlooks[name]
        paces, which = np.unique(outlook.pace, return_inverse=True)
        level[outlook.bridge, column] = outlook.level
        pace[outlook.bridge, column] = len(matrices) + which
        matrices += [transition(outlook.without_repairs * each, np.arange(years)) for each in paces]
    below = np.pad(np.cumsum(matrices, axis=-1), [(0, 0), (0, 0), (0, 0), (1, 0)])
    return level, pace, np.ascontiguousarray(below.swapaxes(-1, -2), np.float32)

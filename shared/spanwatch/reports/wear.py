"""How much of a bearing's rated travel, or of a detail's fatigue life, has been used."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Self

import numpy as np
import pandas as pd

from spanwatch.derive.fatigue import Cycles, damage, eurocode_curve, rebinned
from spanwatch.reports.page import BLUE, INK, RED, Figure, label
from spanwatch.reports.traces import line, panels, rule
from spanwatch.site.schema import Site
from spanwatch.site.wording import amount

YEAR = timedelta(days=365.25)
HORIZON = 200  # years, beyond which no date is given
# MPa for each unit and each GPa of the modulus. Any other unit is taken for microstrain.
_STRAINS = {"mm/m": 1.0, "‰": 1.0, "%": 10.0, "m/m": 1e3, "mm/mm": 1e3, "strain": 1e3, "ε": 1e3}
_STRESSES = {
    "mpa": 1.0,
    "n/mm2": 1.0,
    "n/mm²": 1.0,
    "kpa": 1e-3,
    "ksi": 6.894757,
    "psi": 0.006894757,
}


@dataclass(frozen=True)
class Wear:
    """The time without readings is taken to wear as the rest does."""

    totals: pd.Series  # at the end of each day
    unit: str
    limit: float | None
    yearly: float  # the present rate: that of the last year, or of all there is
    basis: timedelta  # on which that rests
    counted: float  # in the readings themselves
    coverage: float  # the share of the time that has readings

    @classmethod
    def of_travel(cls, site: Site, name: str, values: pd.Series, seconds: float) -> Self:
        """`values` are those of the steps that have one, by time; `seconds` are of readings."""
        derive = site.derived[name]
        unit = site.channels[name].unit or site.channels[derive.of[0]].unit
        return cls._of(values, seconds, site.bridge.interval, derive.before, unit, derive.rated)

    @classmethod
    def of_fatigue(
        cls, site: Site, name: str, values: pd.Series, seconds: float, cycles: Cycles
    ) -> Self | None:
        """Miner's sum, if the curve is known. The histogram says what a unit of `values` does."""
        derive, channel = site.derived[name], site.channels[name]
        if (damages := damages_of(site, name, cycles)) is None:
            return None
        each = damages.sum() / (cycles.total(derive.exponent) or 1)
        shares = (values - channel.offset) / channel.scale * each
        return cls._of(shares, seconds, site.bridge.interval, derive.before, "", 1.0)

    @classmethod
    def _of(
        cls,
        values: pd.Series,
        seconds: float,
        step: timedelta,
        before: float,
        unit: str,
        limit: float | None,
    ) -> Self:
        times = pd.DatetimeIndex(values.index)
        span: timedelta = times[-1] - times[0]
        read = min(timedelta(seconds=seconds), span + step) or span + step
        coverage = read / max(span, read)
        totals = before + values.resample("D").sum().cumsum() / coverage
        yearly = float(values[times > times[-1] - YEAR].mean() * len(values) * (YEAR / read))
        basis = min(span + step, YEAR)
        return cls(totals, unit, limit, yearly, basis, float(values.sum()), coverage)

    @property
    def total(self) -> float:
        return float(self.totals.iloc[-1])

    @property
    def is_seasonal(self) -> bool:
        """Whether the rate rests on too little of a year to hold for all of it."""
        return self.basis < 0.75 * YEAR

    @property
    def years_left(self) -> float:
        if self.limit is None:
            return np.nan
        left = max(self.limit - self.total, 0)
        return left / self.yearly if self.yearly > 0 else np.inf if left else 0

    @property
    def reached(self) -> str:
        """The date on which the limit is, or was, reached."""
        if self.years_left > HORIZON:
            return f"Not in {HORIZON} years"
        if self.years_left:
            return f"{self.totals.index[-1].to_pydatetime() + self.years_left * YEAR:%Y-%m-%d}"
        return f"By {self.totals[self.totals >= self.limit].index[0]:%Y-%m-%d}"

    def shown(self, value: float) -> str:
        """A long distance in metres or kilometres, and a tiny sum as a power of ten."""
        if 0 < value < 1e-4:
            return f"{value:.2e} {self.unit}".strip()
        if self.unit == "mm" and value >= 1000:
            return amount(value / 1e6, "km") if value >= 1e6 else amount(value / 1e3, "m")
        return amount(value, self.unit)

    def figure(self, title: str) -> Figure:
        """The limit is drawn once it is near enough not to flatten the rest."""
        start, end = self.totals.index[[0, -1]]
        title = label(f"{title} ({self.unit})" if self.unit else title)
        layout = panels({title: 1}, start, end + timedelta(days=1))
        layout["yaxis"]["rangemode"] = "tozero"
        if self.limit and self.total > self.limit / 10:
            layout["shapes"] = [rule("y", self.limit, "Limit") | {"line": {"color": RED}}]
        return {"data": [line(self.totals, "Total", INK, 1.5)], "layout": layout}


def stress_per_unit(site: Site, name: str) -> float | None:
    """MPa for each unit of a fatigue channel's input, if that is known."""
    derive = site.derived[name]
    unit = site.channels[derive.of[0]].unit.lower().replace(" ", "")
    return _STRESSES.get(unit) or (derive.modulus and derive.modulus * _STRAINS.get(unit, 1e-3))


def describe_curve(site: Site, name: str) -> str:
    """How ranges become damage, of a fatigue channel for which that is known."""
    derive = site.derived[name]
    unit = site.channels[derive.of[0]].unit or "µε"
    curve = f"detail category {derive.detail:g} of EN 1993-1-9" if derive.detail else "your own"
    stress = amount(stress_per_unit(site, name) or np.nan, "MPa")
    return f"Each {unit} is taken as {stress}, and the S–N curve is {curve}."


def damages_of(site: Site, name: str, cycles: Cycles) -> np.ndarray | None:
    derive, factor = site.derived[name], stress_per_unit(site, name)
    curve = eurocode_curve(derive.detail) if derive.detail else derive.curve
    return (
        damage(Cycles(cycles.ranges * factor, cycles.counts), curve) if curve and factor else None
    )


def histogram_figure(site: Site, name: str, cycles: Cycles) -> Figure:
    """Cycles by range, and where the curve is known, the share of the damage that each does."""
    factor, damages = stress_per_unit(site, name), damages_of(site, name, cycles)
    edges = np.linspace(0, 1.1 * cycles.ranges.max(), 21)
    bars = {"type": "bar", "x": ((edges[:-1] + edges[1:]) / 2 * (factor or 1)).tolist()}
    counts = rebinned(cycles.ranges, cycles.counts, edges).round(1)
    data = [bars | {"y": counts.tolist(), "name": "Cycles", "marker": {"color": BLUE}}]
    unit = "MPa" if factor else site.channels[site.derived[name].of[0]].unit
    layout: Figure = {
        "xaxis": {"title": {"text": label(f"Range ({unit})" if unit else "Range")}},
        "yaxis": {"title": {"text": "Cycles"}, "type": "log", "dtick": 1},
    }
    if damages is not None and damages.any():
        shares = rebinned(cycles.ranges, damages / damages.sum(), edges)
        points = {"type": "scatter", "mode": "markers", "marker": {"color": RED}, "yaxis": "y2"}
        data.append(bars | points | {"y": shares.tolist(), "name": "Share of the damage"})
        side = {"overlaying": "y", "side": "right", "showgrid": False, "rangemode": "tozero"}
        layout["yaxis2"] = side | {"tickformat": ".0%", "tickmode": "auto"}
    return {"data": data, "layout": layout}

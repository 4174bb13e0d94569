"""A fitted model: forecasts and transition matrices for every bridge, as plain tables."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Self, get_args

import numpy as np
import pandas as pd

from spanwatch.common.errors import InputError
from spanwatch.condition.inventory import OVERALL
from spanwatch.condition.outlook import AS_MAINTAINED, Outlook, Scenario, probabilities
from spanwatch.condition.scales import Scale
from spanwatch.formats.table import listing, quote

MAX_YEARS = 500
_BATCH_BRIDGES = 25_000


@dataclass(frozen=True, repr=False)
class ConditionModel:
    scale: Scale
    bridges: pd.DataFrame  # each bridge's last inspection, with all its columns
    past: pd.DataFrame  # every inspection used: position in `bridges`, date and level
    left_out: pd.DataFrame
    outlooks: dict[str, Outlook]  # by component
    findings: dict[str, pd.DataFrame]  # `docs/condition.md` lists them
    notes: list[str]

    def __repr__(self) -> str:
        return f"<ConditionModel of {len(self.bridges):,} bridges on the scale {self.scale.name}>"

    def forecast(
        self,
        years: Iterable[float] = range(1, 11),
        scenario: Scenario = AS_MAINTAINED,
        component: str = OVERALL,
    ) -> pd.DataFrame:
        """Bridge, years (after its last inspection), state and probability."""
        ahead = np.array(list(years))
        chances = probabilities(self.cumulative(ahead, scenario, component))
        return self._long_table(component, {"years": ahead, "state": self.scale.labels}, chances)

    def transitions(
        self, scenario: Scenario = AS_MAINTAINED, component: str = OVERALL
    ) -> pd.DataFrame:
        """Each bridge's one-year matrix: bridge, from_state, to_state and probability."""
        outlook = self._outlook(component, scenario)
        axes = {"from_state": self.scale.labels, "to_state": self.scale.labels}
        return self._long_table(component, axes, outlook.matrices(scenario))

    def cumulative(
        self, years: np.ndarray, scenario: Scenario, component: str = OVERALL
    ) -> np.ndarray:
        """The chance of each level or worse, by bridge, year and level (the best one aside)."""
        if years.dtype.kind not in "iuf" or not ((years >= 0) & (years <= MAX_YEARS)).all():
            raise InputError(f"years must be numbers from 0 to {MAX_YEARS}")
        outlook = self._outlook(component, scenario)
        chances = outlook.cumulative(years, scenario)
        if component == OVERALL:
            return chances
        # A bridge is rated as its lowest component, so no component can be worse than the bridge.
        return np.minimum(
            chances, self.outlooks[OVERALL][outlook.bridge].cumulative(years, scenario)
        )

    def select(self, bridges: Iterable[str]) -> Self:
        """The same model, answering for these bridges only. They keep the model's order."""
        wanted = pd.Index(list(bridges))
        if len(unknown := wanted[~wanted.isin(self.bridges["bridge"])]):
            raise InputError(f"no rated inspection of bridge {listing(list(map(str, unknown)))}")
        return self._at(np.flatnonzero(self.bridges["bridge"].isin(wanted)))

    def batches(self) -> Iterator[Self]:
        """The model in parts that keep a national inventory's tables small."""
        for start in range(0, len(self.bridges), _BATCH_BRIDGES):
            yield self._at(np.arange(start, min(start + _BATCH_BRIDGES, len(self.bridges))))

    def _at(self, positions: np.ndarray) -> Self:
        renumbered = np.full(len(self.bridges), -1, np.int32)
        renumbered[positions] = np.arange(len(positions))
        outlooks = {}
        for name, outlook in self.outlooks.items():
            kept = outlook[renumbered[outlook.bridge] >= 0]
            outlooks[name] = replace(kept, bridge=renumbered[kept.bridge])
        position = renumbered[self.past["position"].to_numpy()]
        past = self.past[position >= 0].assign(position=position[position >= 0])
        bridges = self.bridges.iloc[positions].reset_index(drop=True)
        return replace(self, bridges=bridges, past=past, outlooks=outlooks)

    def _outlook(self, component: str, scenario: Scenario) -> Outlook:
        if scenario not in (known := get_args(Scenario)):
            raise InputError(f"no scenario {quote(scenario)}; there are {listing(list(known))}")
        if component not in self.outlooks:
            names = listing(list(self.outlooks))
            raise InputError(f"no component {quote(component)}; there are {names}")
        return self.outlooks[component]

    def _long_table(
        self, component: str, axes: dict[str, np.ndarray], chances: np.ndarray
    ) -> pd.DataFrame:
        names = self.bridges["bridge"].iloc[self.outlooks[component].bridge]
        levels = [pd.Index(names), *(pd.Index(values) for values in axes.values())]
        table = pd.MultiIndex.from_product(levels, names=["bridge", *axes]).to_frame(index=False)
        chances = chances.astype(float)
        table["probability"] = (chances / chances.sum(-1, keepdims=True)).ravel()
        return table

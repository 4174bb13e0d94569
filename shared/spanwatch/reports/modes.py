"""The modes in some readings: their spectrum, table and shapes, and channels that follow them."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from spanwatch.common.errors import InputError
from spanwatch.common.grid import to_moment
from spanwatch.derive.modes import ALIKE, Mode, assurance, find_modes, recurring
from spanwatch.derive.spectrum import Series, Spectrum, bursts, is_fast
from spanwatch.formats.table_csv import write_table
from spanwatch.monitor.align.block import Block
from spanwatch.reports.page import MUTED, Figure, label, render
from spanwatch.site.derive import MAX_SENSORS
from spanwatch.site.schema import Site
from spanwatch.site.wording import amount, counted, listed, when

MOST_ROWS, MOST_VALUES = 360_000, 6_000_000  # that are analysed: up to an hour at 100 Hz
DRAFTED = 6  # modes, from the lowest
BAND = 0.12  # of a drafted channel, to either side of its mode, unless another is near
_PLOTTED = 8  # sensors
_UNSURE = ", but not in both halves of the readings"


@dataclass(frozen=True)
class Survey:
    site: Site
    sensors: list[str]
    period: tuple[datetime, datetime]
    spectrum: Spectrum
    modes: list[Mode]
    recurs: list[bool]  # whether each shows in both halves of the readings

    @classmethod
    def of(
        cls,
        site: Site,
        blocks: Iterable[Block],
        asked: Sequence[str] = (),
        among: Sequence[str] = (),
    ) -> Self:
        """Of the sensors `asked` for; else of those `among` these, or all gauges, that are fast.

        Accelerometers come before other gauges.
        """
        gauges = [name for name, each in site.channels.items() if each.is_response]
        if unknown := [name for name in asked if name not in site.channels]:
            raise InputError(f'there is no channel "{unknown[0]}"')
        series = _fast_series(site, blocks, asked or among or gauges)
        if slow := [name for name in asked if name not in series]:
            raise InputError(f'"{slow[0]}" has no readings that come twice a second or faster')
        shaken = [name for name in series if site.channels[name].kind == "acceleration"]
        sensors = list(dict.fromkeys(asked or shaken or series))
        if len(sensors) > MAX_SENSORS:
            raise InputError(f"choose at most {MAX_SENSORS} of the {len(sensors)} fast channels")
        chosen = [series[name] for name in sensors]
        found = bursts(chosen) if chosen else []
        if not (spectrum := Spectrum.of(found, 0, np.inf)):
            raise InputError(
                "modes need readings that vary, come twice a second or faster, and run for at "
                "least 64 in a row. No gauge has those: check that the times keep their fractions "
                "of a second"
            )
        first = to_moment(min(each.instants[0] for each in chosen))
        last, modes = to_moment(max(each.instants[-1] for each in chosen)), find_modes(found)
        return cls(site, sensors, (first, last), spectrum, modes, recurring(modes, chosen))

    @property
    def headline(self) -> str:
        if not self.modes:
            return "No mode stands out: try readings from a time with more traffic or wind."
        lowest = [amount(mode.frequency, "Hz") for mode in self.modes]
        return f"{counted(len(self.modes), 'mode')}: {listed(lowest, 4)}."

    @property
    def source(self) -> str:
        start, end = self.period
        return f"{listed(self.sensors, 6)}, from {when(start)} to {when(end)}"

    def table(self) -> pd.DataFrame:
        shapes = np.reshape([mode.shape for mode in self.modes], (-1, len(self.sensors)))
        return pd.DataFrame(
            {
                "frequency_hz": [mode.frequency for mode in self.modes],
                "standard_error_hz": [mode.frequency * mode.doubt for mode in self.modes],
                "damping_percent": [100 * mode.damping for mode in self.modes],
                "in_both_halves": self.recurs,
                **{f"shape_{name}": own for name, own in zip(self.sensors, shapes.T, strict=True)},
            }
        )

    def followed_by(self, mode: Mode) -> list[str]:
        """The site's channels whose band it is in."""
        bands = {
            name: each.derive and each.derive.between for name, each in self.site.channels.items()
        }
        return [
            name for name, band in bands.items() if band and band[0] <= mode.frequency <= band[1]
        ]

    def draft(self) -> str:
        """Tables for the site file, for the lowest modes that no channel follows yet."""
        names = (f"f{number}" for number in count(1) if f"f{number}" not in self.site.channels)
        return "\n".join(
            f"# Now {amount(mode.frequency, 'Hz')}{'' if recurs else _UNSURE}.\n"
            f'[channels.{next(names)}]\nkind = "frequency"\nunit = "Hz"\n'
            f"derive = {{ {self._settings(mode)} }}\n"
            for mode, recurs in zip(self.modes[:DRAFTED], self.recurs, strict=False)
            if not self.followed_by(mode)
        )

    def spectrum_figure(self) -> Figure:
        frequencies, densities = self.spectrum.densities(0.004)
        lines = [
            {"type": "scatter", "mode": "lines", "name": label(name), "line": {"width": 1.2}}
            | {"x": frequencies.round(5).tolist(), "y": density.tolist()}
            for name, density in zip(self.sensors[:_PLOTTED], densities.T, strict=False)
        ]
        marks = [
            {"type": "line", "x0": at, "x1": at, "y0": 0, "y1": 1, "yref": "paper"}
            | {"line": {"color": MUTED, "width": 1, "dash": "dot"}}
            | {"label": {"text": amount(at, "Hz"), "textposition": "end", "yanchor": "bottom"}}
            for at in (mode.frequency for mode in self.modes)
        ]
        density = {
            "title": {"text": "Density (unit²/Hz)"},
            "type": "log",
            "exponentformat": "power",
        }
        across: Figure = {"title": {"text": "Frequency (Hz)"}}
        if self.modes and (lowest := self.modes[0].frequency) < frequencies[-1] / 5:
            shown = np.log10([lowest / 2, frequencies[-1]]).tolist()
            across |= {"type": "log", "range": shown, "dtick": "D2", "minorloglabels": "complete"}
        axes = {"xaxis": across, "yaxis": density | {"dtick": 1}}
        return {"data": lines, "layout": axes | {"shapes": marks, "showlegend": True}}

    def shapes_figure(self) -> Figure:
        sensors = [label(name) for name in self.sensors]
        lines = [
            {"type": "scatter", "mode": "lines+markers", "name": amount(mode.frequency, "Hz")}
            | {"x": sensors, "y": mode.shape.round(3).tolist()}
            for mode in self.modes[:DRAFTED]
        ]
        size = {"title": {"text": "Share of the largest"}, "range": [-1.1, 1.1], "zeroline": True}
        layout = {"xaxis": {"type": "category"}, "yaxis": size, "showlegend": True}
        return {"data": lines, "layout": layout}

    def write(self, folder: Path, sources: Sequence[str], notes: Sequence[str]) -> None:
        """Write `modes.html`, `modes.csv` and `modes.toml` into a folder that exists."""
        title = self.site.bridge.name or self.site.bridge.id
        page = render("modes.html", title, survey=self, sources=listed(sources, 5), notes=notes)
        (folder / "modes.html").write_text(page, "utf-8")
        (folder / "modes.toml").write_text(self.draft(), "utf-8")
        with (folder / "modes.csv").open("wb") as file:
            write_table([self.table()], file)

    def _settings(self, mode: Mode) -> str:
        """The band ends half-way to a neighbour, unless shapes can tell the two apart."""
        low, high, shape = (1 - BAND) * mode.frequency, (1 + BAND) * mode.frequency, ""
        for other in self.modes:
            middle = (mode.frequency + other.frequency) / 2
            if other is mode or not low < middle < high:
                continue
            is_close = abs(middle / mode.frequency - 1) < BAND / 2
            if is_close and assurance(mode.shape, other.shape) < ALIKE / 2:
                shape = f", shape = {mode.shape.round(2).tolist()}"
            else:
                low, high = (middle, high) if middle < mode.frequency else (low, middle)
        sensors = json.dumps(self.sensors, ensure_ascii=False)
        return f'method = "frequency", of = {sensors}, between = [{low:.3g}, {high:.3g}]{shape}'


def _fast_series(site: Site, blocks: Iterable[Block], names: Sequence[str]) -> dict[str, Series]:
    """From the first block that has fast readings, for as long as they fit."""
    parts: dict[str, list[Series]] = {name: [] for name in names}
    rows = 0
    for block in blocks:
        most = min(MOST_ROWS, MOST_VALUES // max(len(block.columns), 1))
        block = block[: max(most - rows, 0)]
        for index, values in zip(block.columns, block.values.T, strict=True):
            if (name := site.names[index]) in parts:
                given = np.isfinite(values)
                if is_fast(instants := block.instants[given]):
                    parts[name].append(Series(instants, values[given]))
        if (rows := rows + len(block) * any(parts.values())) >= most:
            break
    return {name: Series.joined(own) for name, own in parts.items() if own}

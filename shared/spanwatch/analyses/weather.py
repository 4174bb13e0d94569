"""Read a weather forecast from a file, for `forecast`."""

from pathlib import Path

import pandas as pd

from spanwatch.common.errors import InputError
from spanwatch.formats import ReadOptions, read_readings
from spanwatch.formats.units import known_unit
from spanwatch.monitor.align.calibration import to_celsius
from spanwatch.site.draft import draft_site
from spanwatch.site.schema import Channel, Site
from spanwatch.site.wording import listed


def read_weather(path: Path, site: Site, options: ReadOptions) -> tuple[pd.DataFrame, list[str]]:
    """The file's columns that `forecast` can use, with temperatures in °C; and the reader's notes.

    Those are the ones named as the site's drivers, or else its one column of temperatures.
    """
    readings = read_readings(path, options=options.with_defaults_of(site.bridge))
    table = readings.frame.copy()
    heat = [site.names[index] for index in site.indices("temperature")]
    if not (heat := [name for name in heat if name in table]):
        guessed = draft_site(readings, "weather").site
        heat = [guessed.names[index] for index in guessed.indices("temperature")] or guessed.names
        if len(heat) > 1:
            raise InputError(
                f"{path}: which of {listed(heat, 6)} is the temperature? "
                "Keep one, or name each as a thermometer of the site"
            )
        table = table[heat]
    for name in heat:
        unit = readings.units.get(name) or getattr(site.channels.get(name), "unit", "")
        scale, offset = to_celsius(Channel(kind="temperature", unit=known_unit(unit) or unit))
        table[name] = table[name] * scale + offset
    return table, readings.notes

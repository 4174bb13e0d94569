"""The simulated viaduct's levels, its drawing and its saved views."""

from dataclasses import replace
from importlib.resources import files

import numpy as np

from spanwatch.simulate import Simulation
from spanwatch.site.schema import Channel, Line, Site
from spanwatch_services.console.views import drawings, saved
from spanwatch_services.console.views.address import Overlay, Profile
from spanwatch_services.console.views.database import opened
from spanwatch_services.console.views.drawings import Place
from spanwatch_services.runtime.data_folder import DataFolder

SPAN = 40  # metres, of each of the two
LEVELS = {f"level_{position}": position for position in range(10, 2 * SPAN, 10)}
SUPPORTS = {"West abutment": 0.0, "Pier": SPAN, "East abutment": 2 * SPAN}
AUTHOR = "simulation"
# In percent of viaduct.svg, whose deck runs from 10% to 90% across.
PLACES = {name: (10 + position, 34.5) for name, position in LEVELS.items()} | {
    "traffic": (3.5, 30),
    "joint_1": (10, 42),
    "joint_2": (90, 42),
    "strain_1": (30, 44),
    "strain_2": (70, 44),
    "crack_1": (41, 45.5),
    "crack_2": (56.5, 46),
    "tilt_1": (50, 58),
    "tilt_2": (91, 55),
    **{f"temperature_{number}": (17.5, 47) for number in range(1, 5)},
}


def with_levels(made: Simulation) -> Simulation:
    """Each span rises as the sun warms its top, and sags as it warms through and creeps."""
    surface, core = made.readings["temperature_1"], made.readings["temperature_4"]
    sag = 6 + 0.25 * core - 0.45 * (surface - core) + np.linspace(0, 0.05, len(core))
    rng, channels, readings = np.random.default_rng(2), dict(made.site.channels), {}
    for name, position in LEVELS.items():
        shape = abs(np.sin(np.pi * position / SPAN)) * (1 if position < SPAN else 0.8)
        readings[name] = 0.07 * core - shape * sag + rng.normal(0, 0.08, len(core))
        channels[name] = Channel(
            kind="displacement",
            unit="mm",
            label=f"Level at {position} m",
            location="deck",
            source="levels",
            position=position,
        )
    site = made.site.changed(channels=channels, lines={"Deck": Line(marks=SUPPORTS)})
    return replace(made, site=site, readings=made.readings.assign(**readings))


def add_demo_views(folder: DataFolder, site: Site) -> None:
    views: dict[str, Overlay | Profile] = {
        "Joints, with the weather taken out": Overlay(
            channel=["joint_1", "joint_2", "temperature_2"], values="compensated", span="all"
        ),
        "West joint against temperature": Overlay(channel=["joint_1"], against="temperature_3"),
        "Deck levels, beside a month before": Profile(before="month", daily=True),
    }
    image = (files(__package__) / "viaduct.svg").read_bytes()
    with opened(folder) as database:
        for name, view in views.items():
            saved.save(database, site, name, view, AUTHOR)
        drawing = drawings.add(database, site, "South elevation", image, AUTHOR)
        places = {name: Place(x=x, y=y) for name, (x, y) in PLACES.items()}
        drawings.place(database, site, drawing.id, places)

"""A simulated bridge with two lines of gauges, and images to draw it on."""

import struct
import zlib
from functools import cache

import pandas as pd

from services.harness import Rig
from spanwatch.simulate import simulate
from spanwatch.site.schema import Site
from spanwatch_services.gateway.parsed import Parsed

API, PAGE = "/api/v1/bridges/b/views", "/bridges/b/views"
SVG = b'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 400 200">%s</svg>'
PLAIN = SVG % b'<path d="M20 90h360v20H20z"/>'
STOPPED = pd.Timestamp("2024-04-02", tz="UTC")  # after which east sends nothing
SPIKE = pd.Timestamp("2024-03-25 12:00", tz="UTC")  # when middle leaps for one step
CHANNELS = {
    "deck": {"kind": "temperature", "unit": "°C", "line": "Pier", "position": 9},
    "footing": {"kind": "temperature", "unit": "°C", "line": "Pier", "position": 0},
    "east": {"kind": "displacement", "unit": "mm", "position": 60},
    "west": {"kind": "displacement", "unit": "mm", "position": 0, "label": "West <b>joint"},
    "middle": {"kind": "displacement", "unit": "mm", "position": 30},
    "strain": {"kind": "strain", "unit": "µε", "red": {"high": -1000}},
}


def site(**changes):
    """A change of None takes a channel out."""
    channels = {name: each for name, each in (CHANNELS | changes).items() if each}
    bridge = {"id": "b", "interval": "1h", "timezone": "Europe/Zurich"}
    lines = {"Deck": {"marks": {"Pier 1": 30}}, "Pier": {"vertical": True}}
    return Site.model_validate({"bridge": bridge, "channels": channels, "lines": lines})


@cache
def readings():
    """Four weeks, in which summer time begins."""
    made = simulate(9, 2, days=28, interval="1h", start="2024-03-10").readings
    names = ["temperature_1", "temperature_2", "joint_1", "joint_2", "joint_3", "strain_1"]
    frame = made[names].set_axis(list(CHANNELS), axis="columns")
    frame.loc[frame.index > STOPPED, "east"] = float("nan")
    frame.loc[SPIKE, "middle"] = 500
    return frame


def loaded(path):
    rig = Rig(path, [site()])
    rig.gateway.accept("b", Parsed(readings()), "test")
    rig.drain()
    return rig


def get(rig, part, **query):
    return rig.http.get(f"{API}/{part}", params=query).raise_for_status().json()


def png(width=40, height=20, claimed=None):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + zlib.crc32(kind + data).to_bytes(4)

    header = struct.pack(">IIBBBBB", *(claimed or (width, height)), 8, 0, 0, 0, 0)
    pixels = zlib.compress((b"\0" + b"\xee" * width) * height, level=0)
    parts = chunk(b"IHDR", header), chunk(b"IDAT", pixels), chunk(b"IEND", b"")
    return b"\x89PNG\r\n\x1a\n" + b"".join(parts)

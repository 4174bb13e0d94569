"""What to check first, by the kind of channel and by what its site really has."""

import re

from spanwatch.site.schema import Site
from spanwatch.site.wording import listed

_BY_KIND = {
    "displacement": "the bearings, joints and supports that allow this movement",
    "strain": "the member for cracking, loose connections and new load",
    "tilt": "the part that carries the gauge, and its supports, for rotation or settlement",
    "crack": "the crack itself, against its last measured width",
    "frequency": "the supports and main members for lost stiffness or added mass",
    "force": "the member that carries this force, and its anchorages",
    "acceleration": "the surfacing and joints, and any dampers",
    "other": "the structure",
}
_SUBSTRUCTURE = "pier|abutment|foundation|footing|pile|pylon|tower|column"
# By a word in the channel's name, label or location.
_BY_PLACE = (
    ("displacement", "joint|bearing", "the bearings and joint for debris, damage or lost travel"),
    ("displacement", _SUBSTRUCTURE, "the support and its foundation for {ground}"),
    ("displacement", "midspan|deflection|sag", "the span for cracking, lost prestress or new load"),
    ("tilt", _SUBSTRUCTURE, "the support and its foundation for {ground}"),
    (
        "tilt",
        "deck|girder|span|beam",
        "the span and its bearings for sag, twist or a seized bearing",
    ),
    ("force", "cable|stay|tendon|hanger", "the cable or tendon and its anchorages"),
    ("frequency", "cable|stay|hanger", "the cable and its anchorages for lost tension"),
)
_BY_METHOD = {
    "travel": "the bearing or joint for play, wear or binding",
    "fatigue": "the detail for cracks, and the surfacing and joints above it",
}
_DRIVERS = {"temperature": "temperature", "traffic": "traffic", "water_level": "the water level"}
_WEATHER = ("solar", "rain", "wind", "humidity")


def inspection(site: Site, name: str) -> str:
    channel = site.channels[name]
    place = f"{name} {channel.label} {channel.location}".lower()
    fitting = (
        check
        for kind, words, check in _BY_PLACE
        if kind == channel.kind and re.search(rf"(?<![a-z])({words})s?(?![a-z])", place)
    )
    ground = "scour or settlement" if site.indices("water_level") else "settlement"
    usual = next(fitting, _BY_KIND[channel.kind]).format(ground=ground)
    check = _BY_METHOD.get(_method(site, name), usual)
    where = f"At {channel.location}, inspect" if channel.location else "Inspect"
    is_whole = channel.location or channel.kind == "frequency"  # a mode is in no one place
    return f"{where} {check}." if is_whole else f"Near {site.label(name)}, inspect {check}."


def doubt(site: Site, name: str) -> tuple[str, str]:
    """For a step in one channel alone: what else it may be, and how to rule that out."""
    kind = site.channels[name].kind
    has_others = sum(channel.is_response for channel in site.channels.values()) > 1
    alone = (
        "No other channel confirms it" if has_others else "There is no other channel to confirm it"
    )
    if kind == "frequency":
        check = "Check in the spectrum that the same mode is still being followed."
        return f"{alone}, so another peak may have been taken for this mode.", check
    if _method(site, name) in _BY_METHOD:
        check = "Check in the raw readings that the sensor's noise and rate are as before."
        return f"{alone}, so the sensor may have become noisier or been set to another rate.", check
    if kind == "acceleration":
        return f"{alone}, so the sensor may be loose.", "Check the sensor's mounting and gain."
    check = "Check the gauge's fixing and any recent work near it."
    return f"{alone}, so it may be a knocked gauge.", check


def allowed_for(site: Site) -> str:
    """The drivers that this site measures, such as "temperature and traffic". It may have none."""
    names = [words for kind, words in _DRIVERS.items() if site.indices(kind)]
    if site.indices(*_WEATHER):
        names = ["the weather", *(name for name in names if name != "temperature")]
    return listed(names)


def _method(site: Site, name: str) -> str:
    derive = site.channels[name].derive
    return derive.method if derive else ""

"""The engineer's dashboards. The present comes from Prometheus, and history from InfluxDB."""

from bridge_rules import DUE, PAGES
from panels import (
    DATE,
    Panel,
    Query,
    board,
    chart,
    figure,
    linked,
    listing,
    marks,
    over_time,
    styled,
    variable,
    with_band,
    with_line,
)

from spanwatch_services.detector import metrics
from spanwatch_services.recorder.lines import ALERTS, PCA, STEPS

# Each data source's way to say "the chosen bridge" or "the chosen channel".
_OWN = '{bridge="$bridge"}'
_BRIDGE = "bridge =~ /^${bridge:regex}$/"
_CHANNEL = _BRIDGE + " AND channel =~ /^${channel:regex}$/"
_NAMES_CHANNEL = _BRIDGE + " AND channels =~ /(^|, )${channel:regex}(, |$)/"
_PICK_BRIDGE = variable("bridge", metrics.LIVE.name)
_PICK_CHANNEL = variable("channel", metrics.CHANNEL_INFO.name + _OWN)
_TO_BRIDGE = "/d/spanwatch-bridge?var-bridge=${__value.text:percentencode}"
_TO_CHANNEL = "/d/spanwatch-channel?var-bridge=$bridge&var-channel=${__value.text:percentencode}"
_SCORE = "Evidence of a change that the weather does not explain. 1 raises an alert."
_MOVEMENT = "How far from its first readings, with temperature and traffic taken out."


def _open(category: str, colour: str, only: str = "") -> Panel:
    series = f'{metrics.OPEN_ALERTS.name}{{category="{category}", {PAGES}{only}}}'
    return figure(f"Open {category} alerts", f"sum({series})", colour)


def _counts(only: str = "") -> list[Panel]:
    colours = {"structural": "red", "limit": "red", "sensor": "orange", "traffic": "orange"}
    notices = f'sum({metrics.OPEN_ALERTS.name}{{severity="notice"{only}}})'
    return [
        *(_open(category, colour, only).span(5) for category, colour in colours.items()),
        figure("Open notices", notices, about="Real, but too small to matter yet."),
    ]


def _open_alerts(selector: str = "") -> Panel:
    labels = ("bridge", "severity", "category", "channel", "acknowledged", "summary")
    query = f"max by ({', '.join(labels)}) ({DUE}{selector}) * 1000"
    panel = listing("Open alerts", query, *labels, "Value: Raised")
    return linked(styled(panel, "Raised", {"unit": DATE}), "Bridge", _TO_BRIDGE)


def _alerts_where(tests: str, fields: str = "summary, category, severity") -> str:
    return f"SELECT {fields} FROM {ALERTS} WHERE {tests} AND $timeFilter"


def _past_alerts(title: str, tests: str) -> Panel:
    fields = ("severity", "category", "open", "summary", "resolution")
    query = _alerts_where(tests, ", ".join(fields)) + " ORDER BY time DESC LIMIT 500"
    return listing(title, query, "Time: Raised", *fields)


def _by_channel(title: str, fields: str, about: str = "", width: int = 12) -> Panel:
    query = Query(over_time(fields, STEPS, _BRIDGE, "channel"), "$tag_channel")
    return chart(title, query, about=about, width=width)


def _of_channel(title: str, fields: str, about: str = "", width: int = 12) -> Panel:
    return chart(title, Query(over_time(fields, STEPS, _CHANNEL), "$col"), about=about, width=width)


def _channels(title: str, promql: str, heading: str, unit: str = "none") -> Panel:
    panel = listing(title, promql, "channel", f"Value: {heading}", width=12)
    return linked(styled(panel, heading, {"unit": unit}), "Channel", _TO_CHANNEL)


_HIGHEST = f"max by (bridge) ({metrics.SCORE.name})"
FLEET = board(
    "fleet",
    "Fleet",
    "2d",
    [
        *_counts(),
        figure("Bridges not watched", f"sum({metrics.FRESH.name} == bool 0)", "red", width=12),
        figure(
            "Who is told",
            "min(alertmanager_integrations == bool 0)",
            "red",
            "Addresses go in deploy/settings/receivers.toml.",
            width=12,
        ).mappings(
            [{"type": "value", "options": {"0": {"text": "As set"}, "1": {"text": "NOBODY"}}}]
        ),
        _open_alerts(),
        with_line(
            chart("Highest score", Query(_HIGHEST, "{{bridge}}"), about=_SCORE, width=16), 1
        ).height(8),
        linked(
            listing("Bridges", metrics.FRESH.name, "bridge", "Value: Channels reporting", width=8),
            "Bridge",
            _TO_BRIDGE,
        ),
    ],
)
BRIDGE = board(
    "bridge",
    "Bridge",
    "30d",
    [
        *_counts(', bridge="$bridge"'),
        figure("Last step", f"max({metrics.LAST_STEP.name}{_OWN}) * 1000", width=12).unit(
            "dateTimeFromNow"
        ),
        figure(
            "Channels still learning", f"sum({metrics.LEARNING.name}{_OWN})", "yellow", width=12
        ),
        _open_alerts(_OWN),
        with_line(_by_channel("Score", "max(score)", _SCORE), 1),
        _by_channel("Movement", "mean(movement)", _MOVEMENT + " Each is in its own unit."),
        _channels("Highest scores now", f"sort_desc({metrics.SCORE.name}{_OWN})", "Score"),
        _channels("Values now", metrics.VALUE.name + _OWN, "Reading"),
        _past_alerts("Alerts raised in this period", _BRIDGE),
    ],
    (_PICK_BRIDGE,),
).annotation(marks("Alerts", _alerts_where(_BRIDGE)))

_BAND = "mean(lower) AS lower, mean(upper) AS upper"
CHANNEL = board(
    "channel",
    "Channel",
    "30d",
    [
        listing(
            "$channel",
            metrics.CHANNEL_INFO.name + '{bridge="$bridge", channel="$channel"}',
            *("kind", "unit", "location"),
        ).height(4),
        with_band(
            _of_channel(
                "Measured and expected, with the 95% band",
                f"mean(value) AS measured, mean(expected) AS expected, {_BAND}",
                width=24,
            ).height(12),
            "lower",
            "upper",
        ),
        with_line(_of_channel("Score", "max(score) AS score", _SCORE), 1),
        _of_channel("Movement", "mean(movement) AS movement", _MOVEMENT),
        _past_alerts("Alerts raised in this period", _NAMES_CHANNEL),
    ],
    (_PICK_BRIDGE, _PICK_CHANNEL),
).annotation(marks("Alerts", _alerts_where(_NAMES_CHANNEL)))

COMPONENTS = board(
    "pca",
    "PCA",
    "30d",
    [
        chart(
            "Hotelling's T²",
            Query(over_time("mean(t2)", PCA, _BRIDGE), "T²"),
            about="High when the channels move together as usual, but further than usual.",
        ),
        chart(
            "Residual, Q",
            Query(over_time("mean(q)", PCA, _BRIDGE), "Q"),
            about="High when the channels move against their usual pattern.",
        ),
        _by_channel("Each channel's part in Q", "mean(pca_contribution)").height(8),
        _channels("Largest parts now", f"sort_desc({metrics.CONTRIBUTION.name}{_OWN})", "Part"),
    ],
    (_PICK_BRIDGE,),
).annotation(marks("Alerts", _alerts_where(_BRIDGE)))

_FAULTY = "status !~ /^(ok|learning|maintenance|missing)$/"
# InfluxDB has no count of a dead sensor's values, so 0 is filled in wherever there are steps.
_COMPLETENESS = (
    "SELECT filled / steps FROM (SELECT count(value) AS filled, count(status) AS steps "
    f"FROM {STEPS} WHERE {_BRIDGE} AND $timeFilter GROUP BY time($__interval), channel fill(0)) "
    "WHERE steps > 0 AND $timeFilter GROUP BY channel"
)
_UNUSED = f"sum by (reason) (increase({metrics.UNUSED.name}{_OWN}[1h]))"
SENSORS = board(
    "sensors",
    "Sensor health",
    "30d",
    [
        _open("sensor", "orange", ', bridge="$bridge"').span(8),
        figure("Channels reporting", f"max({metrics.FRESH.name}{_OWN})", width=8),
        figure("Channels in the site file", f"count({metrics.CHANNEL_INFO.name}{_OWN})", width=8),
        _channels(
            "Longest silent", f"sort_desc(time() - {metrics.LAST_SEEN.name}{_OWN})", "For", "s"
        ),
        listing(
            "Faulty or suspect steps in this period",
            f"SELECT count(status) AS steps FROM {STEPS} "
            f"WHERE {_BRIDGE} AND {_FAULTY} AND $timeFilter GROUP BY channel",
            *("channel", "steps"),
            width=12,
        ),
        chart("Share of steps with a value", Query(_COMPLETENESS, "$tag_channel")).unit(
            "percentunit"
        ),
        chart(
            "Readings that no model saw, per hour",
            Query(_UNUSED, "{{reason}}"),
            Query(f"sum(increase({metrics.REJECTS.name}{_OWN}[1h]))", "unreadable"),
        ),
        _past_alerts("Sensor alerts in this period", f"{_BRIDGE} AND category = 'sensor'"),
    ],
    (_PICK_BRIDGE,),
)

BOARDS = [FLEET, BRIDGE, CHANNEL, COMPONENTS, SENSORS]

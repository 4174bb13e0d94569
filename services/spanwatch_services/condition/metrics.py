"""The condition service's metrics. Their number does not grow with the inventory.

`structure` is an id in the inventory, and `bridge` a site's id. `scenario` is "as maintained" or
"no repairs", and `condition` is Poor, Fair or Good. A figure is absent until there is a forecast.
"""

from spanwatch_services.runtime.metrics import define

BRIDGES = define("condition_bridges", "Bridges by their last inspection.", ("condition",))
OVERDUE = define("condition_overdue_bridges", "Bridges past their legal inspection date.", ())
DUE = define("condition_due_bridges", "Bridges to inspect within 90 days, or sooner.", ())
HIGH_RISK = define(
    "condition_high_risk_bridges", "Bridges whose chance of Poor is at least `high_risk`.", ()
)
TOTAL_RISK = define("condition_network_risk", "The sum of all bridges' risks.", ())
FORECAST = define(
    "condition_forecast_bridges",
    "Bridges expected in each condition, so many years from now.",
    ("scenario", "years_ahead", "condition"),
)
TRANSITION = define(
    "condition_transition_probability",
    "The network's chance of moving between two states within a year.",
    ("scenario", "from_state", "to_state"),
)

RISK = define(
    "condition_risk",
    "Chance of Poor, times severity and consequence: the first 20.",
    ("structure",),
)
CHANCE_POOR = define(
    "condition_poor_probability", "Chance of Poor with no repairs, of those 20.", ("structure",)
)
INSPECT_BY = define(
    "condition_inspect_by_timestamp_seconds", "When to inspect each of those 20.", ("structure",)
)
URGENT = define("condition_urgent", "1 for a bridge to inspect now, for an open structural alert.")

VERSION = define("condition_model_version", "The number of the model in use.", ())
BACKTEST = define(
    "condition_backtest_score", "Ranked probability score; lower is better.", ("model",)
)
REFRESHED = define("condition_refreshed_timestamp_seconds", "The last good refresh.", ())
REFRESH_SECONDS = define("condition_refresh_duration_seconds", "How long that took.", ())
REFRESH_EVERY = define("condition_refresh_interval_seconds", "The time between refreshes.", ())
FAILED = define("condition_refresh_failed", "1 if the last refresh failed.", ())
WAITING = define(
    "condition_waiting_seconds", "Age of the oldest change that the forecasts lack, or 0.", ()
)
UNEXPORTED = define("condition_unexported_refreshes", "Refreshes that InfluxDB has yet to get.", ())
UNREAD = define("condition_unread_files", "Files in the watched folders that were refused.", ())
TO_REVIEW = define(
    "condition_grades_to_review",
    'Suggested grades that wait for a person; `kind` is "disagrees" or "unrated".',
    ("kind",),
)

"""Condition forecasts from inspection histories. `docs/condition.md` is the guide.

Files become one table (`reading`), which is checked (`inventory`) and fitted (`fitting`). The
`model` answers for each bridge, and `planning` turns its answers into risk, cost and dates.
"""

from spanwatch.condition.fitting import fit
from spanwatch.condition.model import ConditionModel
from spanwatch.condition.outlook import AS_MAINTAINED, NO_REPAIRS
from spanwatch.condition.planning import Policy, network_mix, plan
from spanwatch.condition.reading import Columns, read_inspections
from spanwatch.condition.scales import Scale, parse_scale, to_dnit
from spanwatch.condition.storage import load, save

__all__ = [
    "AS_MAINTAINED",
    "NO_REPAIRS",
    "Columns",
    "ConditionModel",
    "Policy",
    "Scale",
    "fit",
    "load",
    "network_mix",
    "parse_scale",
    "plan",
    "read_inspections",
    "save",
    "to_dnit",
]

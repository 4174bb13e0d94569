"""Condition forecasts from inspection histories. `docs/condition.md` is the guide.

Files become one table (`reading`), which is checked (`inventory`) and fitted (`fitting`). The
`model` answers for each bridge, and `planning` turns its answers into risk, cost and dates.
`budget` chooses the work that each year's money buys.
"""

from typing import TYPE_CHECKING, Any

from spanwatch.condition.model import ConditionModel
from spanwatch.condition.outlook import AS_MAINTAINED, NO_REPAIRS
from spanwatch.condition.planning import network_mix, plan
from spanwatch.condition.policy import Policy
from spanwatch.condition.reading import Columns, read_inspections
from spanwatch.condition.scales import Scale, parse_scale, to_dnit
from spanwatch.condition.storage import load, save

if TYPE_CHECKING:
    from spanwatch.condition.fitting import fit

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


def __getattr__(name: str) -> Any:
    """`fit` brings in scikit-learn, which takes seconds and which readers of a model never need."""
    if name != "fit":
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    from spanwatch.condition.fitting import fit

    return fit

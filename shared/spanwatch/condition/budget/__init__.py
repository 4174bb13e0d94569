"""What a budget buys. `docs/budget.md` is the guide.

The owner's `inputs` (from files: `reading`) and the forecasts become a `network` of chances, which
`effects` changes. Work that is `settled` goes first. `options` lists what else each bridge could
get, the `solver` or `worst_first` chooses, and `outcome` and `programme` say what follows.
The `planner` does that for any amount, `study` for several and for a `target`, and `export` writes
it down.
"""

from typing import TYPE_CHECKING, Any

from spanwatch.condition.budget.inputs import Budget, Commitment, Target, Treatment
from spanwatch.condition.budget.reading import example_treatments, read_committed, read_treatments
from spanwatch.condition.budget.results import Study

if TYPE_CHECKING:
    from spanwatch.condition.budget.study import plan_budget

__all__ = [
    "Budget",
    "Commitment",
    "Study",
    "Target",
    "Treatment",
    "example_treatments",
    "plan_budget",
    "read_committed",
    "read_treatments",
]


def __getattr__(name: str) -> Any:
    """`plan_budget` brings in the solver, which those who only read a plan never need."""
    if name != "plan_budget":
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    from spanwatch.condition.budget.study import plan_budget

    return plan_budget

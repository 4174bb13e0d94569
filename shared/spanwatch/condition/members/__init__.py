"""The models that the default forecast blends. Each fits a `TrainingSet` and answers `Cases`."""

from collections.abc import Callable

from spanwatch.condition.members.base import Cases, Member, TrainingSet
from spanwatch.condition.members.chains import ContinuousTime, CountMatrix, IndexChain
from spanwatch.condition.members.regression import Regression

__all__ = ["Cases", "Member", "TrainingSet", "supported_members"]

MIN_PAIRS = 200  # for the models that use covariates
MANY_BRIDGES = 500  # on fewer, the network and the trees add nothing to the regression


def supported_members(training: TrainingSet) -> dict[str, Callable[[TrainingSet], Member]]:
    """Every model that this much history can support, untrained."""
    members: dict[str, Callable[[TrainingSet], Member]] = {
        "count matrix": CountMatrix,
        "continuous time": lambda training: ContinuousTime(),
    }
    pairs = training.pairs
    if len(pairs) >= MIN_PAIRS and len(set(pairs.after[pairs.after != pairs.before])) > 1:
        members["regression"] = Regression
        if training.scale.edges:
            members["index chain"] = IndexChain
        if len(training.history.latest()) >= MANY_BRIDGES:
            # Importing scikit-learn takes as long as the whole fit of a small inventory.
            from spanwatch.condition.members.boosted import Boosted
            from spanwatch.condition.members.network import Network

            members |= {"neural network": Network, "boosted trees": Boosted}
    return members

"""The models that the default forecast blends. Each learns from a `Lesson` and answers `Cases`."""

from spanwatch.condition.members.base import Cases, Lesson, Member
from spanwatch.condition.members.boosted import Boosted
from spanwatch.condition.members.chains import ContinuousTime, CountMatrix, IndexChain
from spanwatch.condition.members.network import Network
from spanwatch.condition.members.regression import Regression

__all__ = ["Cases", "Lesson", "Member", "train_members"]

MIN_PAIRS = 200  # for the models that use covariates


def train_members(lesson: Lesson) -> dict[str, Member]:
    """Every model that this much history can support."""
    members: dict[str, Member] = {
        "count matrix": CountMatrix(lesson),
        "continuous time": ContinuousTime(lesson),
    }
    pairs = lesson.pairs
    if len(pairs) >= MIN_PAIRS and len(set(pairs.after[pairs.after != pairs.before])) > 1:
        members["regression"] = Regression(lesson)
        members["neural network"] = Network(lesson)
        members["boosted trees"] = Boosted(lesson)
        if lesson.scale.edges:
            members["index chain"] = IndexChain(lesson)
    return members

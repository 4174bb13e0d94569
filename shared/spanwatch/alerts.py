"""An alert: one episode, from when it is raised until it clears."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict

Category = Literal["structural", "sensor", "limit", "traffic"]
Severity = Literal["warning", "critical"]


class Alert(BaseModel):
    """The state of an episode at one moment. Later states share its `id`. Times are UTC."""

    model_config = ConfigDict(frozen=True)

    id: str
    bridge: str
    category: Category
    type: str
    severity: Severity
    channels: tuple[str, ...]  # most affected first
    onset: datetime  # when the change began
    raised: datetime  # data time at which it was reported
    cleared: datetime | None = None
    size: float | None  # of the first channel, in `unit`; None where a size has no meaning
    unit: str
    summary: str
    evidence: tuple[str, ...] = ()
    advice: str = ""  # what to check first
    stage: int = 0  # how often it has worsened; each time, it pages and needs acknowledging again
    acknowledged_by: str | None = None
    resolution: str | None = None  # why it cleared

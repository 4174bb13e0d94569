"""A monitor's whole state."""

from dataclasses import dataclass
from typing import Self

from spanwatch.monitor import archive
from spanwatch.monitor.align.calibration import Calibration
from spanwatch.monitor.align.joiner import Joiner
from spanwatch.monitor.context import Context
from spanwatch.monitor.ledger.agenda import Agenda
from spanwatch.monitor.limits.limits import Limits
from spanwatch.monitor.pipeline import Pipeline
from spanwatch.site.schema import Site


@archive.stored
@dataclass
class State:
    context: Context
    calibration: Calibration
    limits: Limits | None  # None where a service of their own checks them
    joiner: Joiner
    pipeline: Pipeline
    agenda: Agenda

    @classmethod
    def new(cls, site: Site) -> Self:
        context, agenda = Context.new(site), Agenda()
        agenda.schedule(*site.commands)
        return cls(
            context=context,
            calibration=Calibration.new(site),
            limits=Limits.new(site),
            joiner=Joiner.new(site, context.grid),
            pipeline=Pipeline.new(context),
            agenda=agenda,
        )

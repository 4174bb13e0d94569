"""A monitor's whole state."""

from dataclasses import dataclass
from typing import Self

from spanwatch import archive
from spanwatch.context import Context
from spanwatch.intake.calibration import Calibration
from spanwatch.intake.joiner import Joiner
from spanwatch.ledger.agenda import Agenda
from spanwatch.limits.limits import Limits
from spanwatch.pipeline import Pipeline
from spanwatch.site import Site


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

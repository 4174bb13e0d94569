"""A monitor's whole state."""

from dataclasses import dataclass
from typing import Annotated, Self

from spanwatch.common.compiled import stored_as
from spanwatch.monitor import archive
from spanwatch.monitor.align.aligner import StepAligner
from spanwatch.monitor.align.calibration import Calibration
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
    aligner: Annotated[StepAligner, stored_as("joiner")]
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
            aligner=StepAligner.new(site, context.grid),
            pipeline=Pipeline.new(context),
            agenda=agenda,
        )

"""A bridge in Zurich whose results are made up, and put straight into its store."""

import asyncio
from email import message_from_bytes, policy

import numpy as np
import pandas as pd

from services.delivery_support import MailServer
from services.harness import Rig
from services.made_up import made_up
from spanwatch.monitor.screening.status import MISSING, OK
from spanwatch.site.wording import when
from spanwatch_services.runtime.outputs import STEP, Output, Steps

API = "/api/v1/bridges/b"
JULY = {"first": "2024-07-01", "last": "2024-07-31"}
ZURICH = """
[bridge]
id = "b"
name = "Test bridge"
timezone = "Europe/Zurich"
interval = "1h"

[channels]
J_01 = { kind = "displacement", unit = "mm", label = "North joint", red = { high = 80 } }
deck = { kind = "temperature", unit = "°C" }
"""


def zurich(path, site=ZURICH, **settings):
    return Rig(path / "data", [site], **settings)


def local(text):
    return pd.Timestamp(text, tz="Europe/Zurich").tz_convert("UTC")


def hourly(first, end, **columns):
    """Between two times of the site's clock."""
    return pd.DataFrame(
        columns, pd.date_range(local(first), local(end), freq="h")[:-1], dtype=float
    )


def put_results(rig, values, statuses=(), bridge="b", expected=None):
    """By default each value is as expected, and ok. `statuses` has a time, channel and status."""
    grid = np.zeros(values.shape, STEP)
    grid["time"] = values.index.as_unit("ns").asi8[:, None]
    for name in ("value", "minimum", "maximum"):
        grid[name] = values
    grid["expected"] = values if expected is None else expected
    grid["lower"], grid["upper"] = grid["expected"] - 1, grid["expected"] + 1
    grid["status"] = np.where(values.isna(), MISSING, OK)
    for moment, channel, status in statuses:
        grid["status"][values.index.get_loc(moment), values.columns.get_loc(channel)] = status
    steps = Steps(channels=tuple(values.columns), records=grid.tobytes())
    span = steps.start, steps.last + 1
    rig.store.apply(Output(bridge=bridge, offset=0, received=0, steps=steps, span=span))


def step(day, size, name="a", severity="warning"):
    """A made-up structural alert on the joint."""
    onset = local(day)
    summary = f"J_01 stepped up by {size} mm on {when(onset)}."
    times = {"onset": onset, "raised": onset + pd.Timedelta(hours=5)}
    kind = {"category": "structural", "type": "step", "severity": severity, "channels": ["J_01"]}
    return made_up(name, size=size, offset=size, summary=summary, **times, **kind)


class Inbox(MailServer):
    """It keeps whole mails, and can be made to put them off or to hang."""

    def __init__(self):
        super().__init__()
        self.mails, self.answer = [], "250 OK"
        self.is_hanging, self.has_hung = False, False

    async def handle_DATA(self, server, session, envelope):
        while self.is_hanging:
            self.has_hung = True
            await asyncio.sleep(0.02)
        if self.answer.startswith("250"):
            self.mails.append(message_from_bytes(envelope.content, policy=policy.default))
        return self.answer

    @property
    def subjects(self):
        return [mail["Subject"] for mail in self.mails]


def words(mail, form="plain"):
    return " ".join(mail.get_body((form,)).get_content().split())

"""The condition service with no threads, and with its child's work done in this process."""

import json
import threading
from contextlib import contextmanager
from datetime import UTC, datetime
from unittest.mock import patch

from spanwatch.alerts import Alert
from spanwatch.condition.simulate import simulate_inspections
from spanwatch.formats import File
from spanwatch_services.condition import child
from spanwatch_services.condition.current import for_fitting
from spanwatch_services.condition.refresher import Refresher
from spanwatch_services.condition.review import Suggestion, TextModel
from spanwatch_services.condition.service import Conditions
from spanwatch_services.runtime.condition_settings import ConditionSettings

AT_ONCE = {"quiet": "0.000001s"}


def conditions_in(folder, alerts=(), **settings):
    return Conditions(folder, ConditionSettings(**AT_ONCE | settings), lambda: list(alerts))


def small_inventory(bridges=40):
    """Too short for a backtest, so that it is fitted quickly."""
    return simulate_inspections(bridges, 5)


def as_file(table, name="table.csv"):
    return File(name, table.to_csv(index=False).encode())


def csv(text, name="table.csv"):
    return File(name, text.encode())


def message(content, name="message"):
    return File(name, json.dumps(content).encode())


def stored(conditions):
    with conditions.ledger.reading() as db:
        return for_fitting(db).reset_index(drop=True)


def ratings(conditions, column="rating"):
    table = stored(conditions)
    return {(row["bridge"], str(row["date"].date())): row[column] for _, row in table.iterrows()}


def suggest(conditions, bridge, date, grade, suggested):
    """As a text model would, without the time that it takes to train one."""
    fields = {"text": "", "component": None, "probability": 0.9, "doubt": "", "phrases": []}
    found = Suggestion(bridge=bridge, date=date, grade=grade, suggested=suggested, **fields)
    conditions.review.replace(TextModel(revision=10**6, name="model"), [found])


def samples(conditions):
    return {(each.name[20:], *labels): value for each, labels, value in conditions.samples()}


def structural(bridge, **changes):
    now = datetime.now(UTC)
    fields = {"id": f"alert-{bridge}", "bridge": bridge, "category": "structural", "type": "step"}
    fields |= {"severity": "warning", "channels": ["joint"], "onset": now, "raised": now}
    return Alert(**fields | {"size": 1, "unit": "mm", "summary": "It moved."} | changes)


@contextmanager
def without_children():
    with patch.object(child, "run", lambda stopping, *given: child.with_ledger(*given)):
        yield


def catch_up(conditions):
    refresher = Refresher(conditions.ledger, conditions.settings, threading.Event())
    with without_children():
        refresher.refresh_forecasts()
        refresher.suggest_grades()
    return conditions.versions.last()

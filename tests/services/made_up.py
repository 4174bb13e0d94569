"""Made-up alerts in any state, put straight into a store."""

import time

from services.harness import minutes_ago
from spanwatch.alerts import Alert
from spanwatch_services.runtime.outputs import Output
from spanwatch_services.store import alerts as stored_alerts
from spanwatch_services.store import news as stored_news


def made_up(name="a", **fields):
    moment = minutes_ago(0)
    usual = {"bridge": "b", "category": "limit", "type": "high", "severity": "critical"}
    usual |= {"channels": ["joint"], "onset": moment, "raised": moment, "size": 120, "unit": "mm"}
    return Alert(id=name, **usual | {"summary": "It is made up."} | fields)


def changed(alert, **fields):
    """With a history that fits."""
    return Alert(**alert.model_dump(exclude={"reports", "responses"}) | fields)


def ended(alert, cause="it is back within its limits", withdrawn=False, when=None):
    first, last = changed(alert, cleared=when or alert.raised, resolution=cause).reports
    last = last.model_copy(update={"what": "withdrawn"}) if withdrawn else last
    return alert.changed(reports=(first, last))


def put(rig, *alerts, news=True):
    names = [alert.id for alert in alerts if news]
    with rig.store.database.writing() as db:
        for alert in alerts:
            stored_alerts.put_one(db, alert)
        stored_news.put(db, Output(bridge="b", offset=0, received=time.time(), news=names), alerts)
    rig.store.alerts_changed.set()

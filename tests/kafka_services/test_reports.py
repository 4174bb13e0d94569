"""Reports, comments, downloads and scheduled mail from the console on Kafka."""

from datetime import date, timedelta

from kafka_services.deployment import Deployment
from services.harness import SITE, eventually
from services.reporting_support import API, Inbox, words
from spanwatch_services.runtime.days import Days
from spanwatch_services.store import Store
from spanwatch_services.store.mails import Mailing, Mails


def test_the_console_reports_on_what_was_published_and_mails_it_when_due(broker, tmp_path):
    days, long_ago = {"first": "2024-01-01", "last": "2024-01-01"}, date.today() - timedelta(90)
    readings = {"time": [f"2024-01-01T00:{n}0Z" for n in range(3)]}
    readings |= {"values": {"joint": [1.5, 2.5, 3.5], "deck": [1, 2, 3]}}
    with Inbox() as inbox:
        settings = f'[[reports]]\nname = "owner"\nto = ["{inbox.url("to=owner@example.org")}"]'
        with Deployment(tmp_path, broker, {"b": SITE}, settings) as system:
            file = tmp_path / "settings.toml"
            file.write_text(file.read_text().replace('grace = "1d"', 'grace = "1s"'))
            *_, console = services = [
                system.run(n) for n in ("gateway", "limits", "detector", "console")
            ]
            for service in services:
                service.wait_until_healthy()
            system.publish("sensors", "b", [readings])
            eventually(lambda: "2.5" in console.http.get(f"{API}/export.csv?channel=joint").text)
            comment = {"text": "Seen on Kafka.", "by": "Ann"}
            console.http.post(f"{API}/report/comments", params=days, json=comment)
            report = console.http.get(f"{API}/report", params=days).json()
            assert (report["channels"][0]["minimum"], report["comment"]["by"]) == (1.5, "Ann")

            console.kill()
            store = Store(tmp_path / "data" / "store.db")
            Mails(store.database).begin(Mailing("owner", "b", [], Days(long_ago, long_ago)))
            store.database.close()
            console.start().wait_until_healthy()
            eventually(lambda: inbox.mails)
            asked = days | {"schedule": "owner", "bridge": "b", "by": "Ann"}
            console.http.post("/api/v1/mail", json=asked).raise_for_status()
            eventually(lambda: inbox.mails[1:])
    assert ["Seen on Kafka." in words(mail) for mail in inbox.mails] == [False, True]

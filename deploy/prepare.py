"""The one-shot `setup` service: make the secrets, and Alertmanager's list of receivers.

It may run again at any time, and keeps the secrets that exist.
"""

import argparse
import json
import secrets
import sys
import tomllib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from spanwatch.common.errors import InputError
from spanwatch_services.runtime.data_folder import DataFolder
from spanwatch_services.runtime.files import write_durably
from spanwatch_services.web.access import Access, Role

AUDIENCES = ("structural", "sensors", "operations", "assets")
USER = "admin"
LOGINS = {
    f"Console, user {USER}": "operator/password",
    f"Grafana, user {USER}": "grafana/password",
    f"InfluxDB, user {USER}": "influxdb/password",
    "Token for sending readings": "operator/send-token",
}
# Each pager's field whose template is filled in before it resolves, and so can prevent that.
PAGERS = {
    "pagerduty_configs": "description",
    "opsgenie_configs": "source",
    "victorops_configs": "monitoring_tool",
    "jira_configs": "priority",
}
Addresses = dict[str, list[dict[str, Any]]]  # by kind, such as "email_configs"


def make_secrets(folder: Path, access: Access) -> None:
    """Each subfolder is a volume, which only the containers that need it mount."""
    for name in ("grafana/password", "grafana/key", "influxdb/password", "influxdb/token"):
        _keep(folder / name, partial(secrets.token_hex, 20))
    _keep(folder / "influxdb-client/token", (folder / "influxdb/token").read_text)
    if not access.path.exists():  # or they would bring back logins that were removed on purpose
        _publish(folder / "operator/password", secrets.token_hex(20))
        access.set_operator(USER, (folder / "operator/password").read_text(), "engineer")
        _issue(folder / "operator/send-token", access, "loggers", "send")
    scraper = folder / "prometheus/token"
    if not (scraper.exists() and access.token(scraper.read_text())):
        _issue(scraper, access, "prometheus", "read")


def write_alertmanager(source: Path, receivers: Path, target: Path) -> bool:
    """Whether anyone is told. What has no audience of its own goes to all who are listed."""
    settings, listed = _read_receivers(receivers)
    everyone: Addresses = {}
    for audience in AUDIENCES:
        for kind, entries in listed.get(audience, {}).items():
            known = everyone.setdefault(kind, [])
            known += [entry for entry in entries if entry not in known]
    if listed.get("watchdog") and not everyone:
        raise InputError(
            f"{receivers}: the watchdog would report that all is well, yet nobody is told"
        )
    blocks = [block for name in AUDIENCES for block in _split(name, listed.get(name) or everyone)]
    blocks += [{"name": "watchdog"} | listed.get("watchdog", {}), {"name": "nobody"}]
    routes = (source / "alertmanager.yml").read_text("utf-8").partition("\nreceivers:")[0]
    as_yaml = partial(json.dumps, indent=1, ensure_ascii=False, default=str)
    text = f"{routes}\nreceivers: {as_yaml(blocks)}\nglobal: {as_yaml(settings)}\n"
    _publish(target / "alertmanager.yml", text)
    _publish(target / "messages.tmpl", (source / "messages.tmpl").read_text("utf-8"))
    return bool(everyone)


def _split(audience: str, addresses: Addresses) -> list[dict[str, Any]]:
    """Its two receivers: mail and chat get messages, and pagers get incidents."""
    others = {kind: entries for kind, entries in addresses.items() if kind not in PAGERS}
    pagers = {
        kind: [_resolving(kind, entry) for entry in entries]
        for kind, entries in addresses.items()
        if kind in PAGERS
    }
    return [{"name": audience} | others, {"name": f"{audience}-pagers"} | pagers]


def _resolving(kind: str, entry: dict[str, Any]) -> dict[str, Any]:
    """A pager's address, which hears of an incident's end but not of its lapse."""
    if kind == "jira_configs" and "resolve_transition" not in entry:
        return entry  # only its owner knows the name of the step that closes an issue
    field = PAGERS[kind]
    usual = f'{{{{ template "{kind.removesuffix("_configs")}.default.{field}" . }}}}'
    guarded = f'{{{{ template "spanwatch.unless_lapsed" . }}}}{entry.get(field, usual)}'
    return entry | {"send_resolved": True, field: guarded}


def _read_receivers(path: Path) -> tuple[dict[str, Any], dict[str, Addresses]]:
    """Alertmanager's global settings, and each audience's addresses."""
    try:
        tables = tomllib.loads(path.read_text("utf-8-sig")) if path.exists() else {}
    except ValueError as error:
        raise InputError(f"{path}: not valid TOML in UTF-8: {error}") from None
    settings, names = tables.pop("global", {}), (*AUDIENCES, "watchdog")
    for audience, kinds in tables.items():
        if audience not in names:
            raise InputError(f'{path}: "{audience}" is not one of {", ".join(names)}')
        if not (isinstance(kinds, dict) and all(map(_is_address_list, kinds, kinds.values()))):
            example = f"[[{audience}.email_configs]]"
            raise InputError(f"{path}: start each address of {audience} with a line like {example}")
        for entries in kinds.values():
            for entry in entries:
                entry["send_resolved"] = False
    return settings, tables


def _is_address_list(kind: str, entries: object) -> bool:
    is_list = isinstance(entries, list) and all(isinstance(entry, dict) for entry in entries)
    return kind.endswith("_configs") and is_list and bool(entries)


def _issue(path: Path, access: Access, name: str, role: Role) -> None:
    if name in access.credentials.tokens:
        access.remove(name)
    _publish(path, access.add_token(name, role))


def _keep(path: Path, make: Callable[[], str]) -> None:
    if not path.exists():
        _publish(path, make())


def _publish(path: Path, text: str) -> None:
    """Each image runs as another user, so it is the volume that keeps others out."""
    write_durably(path, text.encode())
    path.chmod(0o644)


def main() -> None:
    here = Path(__file__).parent
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="spanwatch's data folder")
    parser.add_argument("--secrets", type=Path, required=True, help="folder to write to")
    parser.add_argument("--receivers", type=Path, default=here / "settings" / "receivers.toml")
    parser.add_argument("--show", action="store_true", help="print the passwords")
    given = parser.parse_args()
    make_secrets(given.secrets, Access(DataFolder(given.data).access))
    if given.show:
        for label, name in LOGINS.items():
            if (given.secrets / name).exists():
                print(f"{label}: {(given.secrets / name).read_text()}")
        return
    print("To read the passwords: docker compose run --rm setup --show")
    target = given.secrets / "alertmanager"
    if not write_alertmanager(here / "alertmanager", given.receivers, target):
        print("Alertmanager tells NOBODY until you write deploy/settings/receivers.toml.")


if __name__ == "__main__":
    try:
        main()
    except (InputError, OSError) as error:
        sys.exit(f"setup: {error}")

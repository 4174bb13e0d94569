"""Split an address into its recipients, so that each succeeds or fails alone."""

from typing import Any, NamedTuple

from apprise import Apprise, AppriseAsset, NotifyBase
from apprise.plugins import url_to_dict
from apprise.plugins.email import NotifyEmail
from apprise.utils.parse import parse_urls

from spanwatch_services.notify.pagers import PAGERS

# A redirect is not followed, as a login page would answer 200.
_ASSET = AppriseAsset(app_id="spanwatch", app_desc="spanwatch", http_redirects=False)
_LISTS = ("targets", "events")  # what plugins call their recipients


class Recipient(NamedTuple):
    plugin: NotifyBase
    identity: str  # among those of its address; it may be a secret
    mailbox: str = ""  # safe to show


def recipients(address: str) -> list[Recipient]:
    """Raises ValueError if Apprise cannot use it. An address may hold several URLs."""
    urls = parse_urls(address)
    if not urls:
        raise ValueError("no URL")
    found = (each for number, url in enumerate(urls) for each in _recipients_of(url, number))
    return list({each.identity: each for each in found}.values())


def _recipients_of(url: str, number: int) -> list[Recipient]:
    fields: dict[str, Any] = (url_to_dict(url) or {}) | {"retry": 0}  # the sender does the retrying
    whole = _plugin(fields)
    parts = _mailboxes(whole, fields) if isinstance(whole, NotifyEmail) else _targets(whole, fields)
    parts = parts or [Recipient(whole, "")]
    return [each._replace(identity=f"{number} {each.identity}") for each in parts]


def _mailboxes(whole: NotifyEmail, fields: dict[str, Any]) -> list[Recipient]:
    if whole.invalid_targets:
        raise ValueError("not a mail address")
    boxes = [*(box for _, box in whole.targets), *sorted(whole.cc), *sorted(whole.bcc)]
    alone = fields | {"cc": None, "bcc": None}
    return [Recipient(_plugin(alone | {"targets": [box]}), box, box) for box in boxes]


def _targets(whole: NotifyBase, fields: dict[str, Any]) -> list[Recipient]:
    """None, if they belong together."""
    name = next((name for name in _LISTS if isinstance(fields.get(name), list)), None)
    if name is None or len(whole) == 1 or type(whole) in PAGERS:  # the length counts requests
        return []
    targets = [each.strip() for entry in fields[name] for each in entry.split(",") if each.strip()]
    try:
        return [Recipient(_plugin(fields | {name: [each]}), each) for each in targets]
    except ValueError:  # the plugin takes one of them only beside another
        return []


def _plugin(fields: dict[str, Any]) -> NotifyBase:
    plugin = Apprise.instantiate(dict(fields), asset=_ASSET)
    if plugin is None:
        raise ValueError("not a URL of Apprise")
    return plugin

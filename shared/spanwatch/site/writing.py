"""Write a changed site into its file's text, leaving the comments and all else as they were."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import AoT, Array, InlineTable

from spanwatch.common.errors import InputError
from spanwatch.site.changes import duration_text
from spanwatch.site.file import parse_site, plain_word
from spanwatch.site.schema import Site
from spanwatch.site.toml_text import key_text, value_text, with_comments_of, with_key_renamed

_BY_CHANNEL = ("channels", "trees")


def rewritten(text: str, before: Site, after: Site) -> str:
    """`text` describes `before`. What is returned has been read back, and describes `after`."""
    ending = "\r\n" if "\r\n" in text else "\n"
    text, old = re.sub("\r\n?", "\n", text), _stated(before)
    for was in before.channels.keys() & after.renamed.keys():
        text = with_key_renamed(text, was, name := after.renamed[was], _channel_names)
        for table in (old[key] for key in _BY_CHANNEL if was in old.get(key, ())):
            table[name] = table.pop(was)
    with suppress(TOMLKitError, InputError):
        document = tomlkit.parse(text.rstrip("\n") + "\n")
        _update_table(document, old, _stated(after), depth=0)
        result = with_comments_of(text, document.as_string())
        if parse_site(result) == after:
            return result.replace("\n", ending)
    raise InputError("the site file is laid out so that this cannot be written; use a text editor")


def site_text(site: Site) -> str:
    """A new file, with a line for each channel."""
    lines = []
    for name, stated in _stated(site).items():
        heading = f"[[{name}]]" if isinstance(stated, list) else f"[{name}]"
        for table in stated if isinstance(stated, list) else [stated]:
            lines += [heading, *(f"{key_text(k)} = {value_text(v)}" for k, v in table.items()), ""]
    return "\n".join(lines)


def _stated(site: Site) -> dict[str, Any]:
    """All that is not a default, with times by the site's clock."""

    def plain(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: plain(each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return [plain(each) for each in value]
        if isinstance(value, datetime):
            local = datetime.fromisoformat(value.astimezone(site.bridge.zone).isoformat())
            is_writable = len(f"{local:%z}") == len("+0100")  # a town's mean time has seconds
            return local if is_writable else value.astimezone(UTC)
        return duration_text(value) if isinstance(value, timedelta) else value

    stated = plain(site.model_dump(exclude_defaults=True))
    for entry, command in zip(stated.get("commands", ()), site.commands, strict=True):
        entry["action"] = command.action
    return stated


def _channel_names(document: dict[str, Any]) -> list[str]:
    tables = (table for key, table in document.items() if plain_word(key) in _BY_CHANNEL)
    return [name for table in tables for name in table]


def _update_table(table: Any, old: dict[str, Any], new: dict[str, Any], depth: int) -> None:
    for key in dict.fromkeys([*old, *new]):
        if old.get(key) == new.get(key):
            continue
        # Keys may be spelt loosely, but the names of channels may not.
        alike = (each for each in table if depth != 1 and plain_word(each) == plain_word(key))
        written = key if key in table else next(alike, key)
        if key not in new:
            table.pop(written, None)
        elif written in table and _has_parts(new[key]):
            _update_part(table, written, old.get(key) or type(new[key])(), new[key], depth + 1)
        else:
            _put(table, written, new[key])


def _update_part(holder: Any, key: str | int, old: Any, new: Any, depth: int) -> None:
    """tomlkit spaces an inline table badly once it has changed, so that is written anew."""
    part = holder[key]
    is_inline = isinstance(part, InlineTable | Array)
    part = part.unwrap() if is_inline else part
    if isinstance(new, dict):
        _update_table(part, old, new, depth)
    else:
        _update_list(part, old, new, depth)
    if is_inline:
        _put(holder, key, part)


def _update_list(entries: Any, old: list[Any], new: list[Any], depth: int) -> None:
    if len(old) == len(new):
        for place in (place for place in range(len(old)) if old[place] != new[place]):
            _update_part(entries, place, old[place], new[place], depth + 1)
        return
    for place in reversed(range(len(old))):
        if old[place] not in new:
            del entries[place]
    for entry in (entry for entry in new if entry not in old):
        entries.append(tomlkit.item(entry) if isinstance(entries, AoT) else entry)


def _has_parts(value: Any) -> bool:
    return isinstance(value[0] if value and isinstance(value, list) else value, dict)


def _put(holder: Any, key: str | int, value: Any) -> None:
    if type(holder) is dict:  # within an inline table, which is written once it is whole
        holder[key] = value
    elif isinstance(value, list) and len(value) > 1 and _has_parts(value):
        lines = "".join(f"  {value_text(entry)},\n" for entry in value)
        holder[key] = tomlkit.value(f"[\n{lines}]")
    else:
        holder[key] = tomlkit.value(value_text(value))

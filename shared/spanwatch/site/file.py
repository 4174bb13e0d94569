"""Read a site file, with errors that name the file, line or key, and cause."""

import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import BaseModel, ValidationError

from spanwatch.common.errors import InputError
from spanwatch.common.settings import Moment
from spanwatch.site.schema import Bridge, Site

MAX_BYTES = 5_000_000
MAX_PROBLEMS = 5  # shown at once

Key = tuple[str | int, ...]

_MOMENTS = ("start", "end", "since", "at", "from", "retired")
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:[\d:.]+(?:Z|[+-]\d\d:\d\d)?)?")
_CAUSES = {
    "missing": "it is missing",
    "model_type": "it must be a table of keys and values",
    "dict_type": "it must be a table of keys and values",
    "tuple_type": "it must be a list in square brackets",
    "string_type": "it must be text in quotes",
    "string_pattern_mismatch": "it may hold only letters, digits, dots, hyphens and underscores",
    "union_tag_not_found": "it needs an action",
}


def load_site(path: str | Path) -> Site:
    """The site that the TOML file at `path` describes."""
    return parse_site(read_site_text(path), str(path))


def read_site_text(path: str | Path) -> str:
    """With its own line endings."""
    try:
        with Path(path).open(encoding="utf-8-sig", newline="") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeError:
        raise InputError(f"{path}: this is not UTF-8 text; save it as UTF-8") from None


def parse_site(text: str, name: str = "site file") -> Site:
    """The site that this TOML describes. `name` is for messages."""
    if len(text) > MAX_BYTES:
        raise InputError(f"{name}: a site file may have at most {MAX_BYTES:,} characters")
    problems: list[str] = []
    document = _respell(parse_toml(re.sub("\r\n?", "\n", text), name), Site, (), problems)
    if not problems:
        try:
            # Moments without an offset are in the bridge's zone, so that is read first.
            bare = {**document, "events": (), "commands": ()}
            bridge = Site.model_validate(bare).bridge
            _read_moments(document, bridge, name)
            return Site.model_validate(document, context={"zone": bridge.zone})
        except ValidationError as error:
            problems = [describe_problem(details) for details in error.errors()]
        except OverflowError:
            problems = ["a date or duration is out of range"]
    if len(problems) > MAX_PROBLEMS:
        problems[MAX_PROBLEMS:] = [f"and {len(problems) - MAX_PROBLEMS} more"]
    raise InputError(f"{name}: {'; '.join(problems)}")


def parse_toml(text: str, name: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        cause, _, place = str(error).partition(" (at ")
        place = f", {place.rstrip(')')}" if place else ""
        hints = {
            "\N{NO-BREAK SPACE}": "; replace its no-break spaces with plain ones",
            "“": '; write its curly quotation marks as "',
        }
        number = place.partition("line ")[2].partition(",")[0]
        line = text.split("\n")[int(number) - 1] if number else ""
        shown = f" in `{line.strip()[:80]}`" if line else ""
        hint = next((hint for mark, hint in hints.items() if mark in line), "")
        raise InputError(f"{name}{place}: not valid TOML: {cause}{shown}{hint}") from None


def _read_moments(document: dict[str, Any], bridge: Bridge, name: str) -> None:
    """Dates in quotes may be written in any way that those of readings may."""
    for key, table in _tables(document, ()):
        for word in _MOMENTS if key[:1] in (("events",), ("commands",), ("channels",)) else ():
            if isinstance(text := table.get(word), str) and not _ISO.fullmatch(text):
                from spanwatch.formats.times import read_moment  # slow to import

                place = f"{name}: {_dotted((*key, word))}"
                table[word] = read_moment(place, text, bridge.date_order, bridge.zone)


def _tables(value: Any, key: Key) -> Iterator[tuple[Key, dict[str, Any]]]:
    if isinstance(value, dict):
        yield key, value
    if isinstance(value, dict | list):
        for part, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _tables(each, (*key, part))


def _respell(value: Any, expected: Any, key: Key, problems: list[str]) -> Any:
    """The value with its keys and keywords spelt as the `expected` type has them.

    Names that the user chose, such as those of channels, stay exactly as they are.
    """
    origin, arguments = get_origin(expected), get_args(expected)
    if isinstance(value, dict) and isinstance(expected, type) and issubclass(expected, BaseModel):
        return _respell_table(value, expected, key, problems)
    if origin is dict and isinstance(value, dict):
        return {k: _respell(v, arguments[1], (*key, k), problems) for k, v in value.items()}
    if origin is tuple and isinstance(value, list):
        return [_respell(v, arguments[0], (*key, n), problems) for n, v in enumerate(value)]
    if origin is Annotated and isinstance(value, dict):  # a command, which its action identifies
        models = {m.model_fields["action"].default: m for m in _models(arguments[0])}
        action = next((v for k, v in value.items() if plain_word(k) == "action"), None)
        if models and isinstance(action, str):
            chosen = _choose(action, models, "action", key, problems)
            return _respell(value, models.get(chosen), key, problems)
    if isinstance(value, str) and (keywords := _keywords(expected)):
        return _choose(value, keywords, str(key[-1]), key, problems)
    return value


def _respell_table(
    table: dict[str, Any], model: type[BaseModel], key: Key, problems: list[str]
) -> dict[str, Any]:
    result, fields = {}, {f.alias or name: f for name, f in model.model_fields.items()}
    for written, value in table.items():
        name = _choose(written, fields, "key", key, problems)
        if name in result:
            problems.append(f"{_dotted((*key, name))}: it is given twice")
        if field := fields.get(name):
            if cause := _misreading(value, field.annotation):
                problems.append(f"{_dotted((*key, name))}: {cause}")
            result[name] = _respell(value, field.annotation, (*key, name), problems)
    return result


def _misreading(value: Any, expected: Any) -> str | None:
    """Why pydantic must not convert this value: it takes true for 1, and 2024 for Unix time."""
    if isinstance(value, bool) and bool not in (expected, *get_args(expected)):
        return "it cannot be true or false"
    if expected in (datetime, Moment | None) and str(value).replace(".", "", 1).isdigit():
        return "it must be a date, such as 2024-01-31 14:30:00"
    return None


def _models(union: Any) -> list[type[BaseModel]]:
    return [m for m in get_args(union) if isinstance(m, type) and issubclass(m, BaseModel)]


def _keywords(expected: Any) -> list[str]:
    if get_origin(expected) is Literal:
        return [word for word in get_args(expected) if isinstance(word, str)]
    return [word for part in get_args(expected) for word in _keywords(part)]


def _choose(written: str, choices: Iterable[str], what: str, key: Key, problems: list[str]) -> str:
    known = {plain_word(choice): choice for choice in choices}
    if plain_word(written) in known:
        return known[plain_word(written)]
    close = get_close_matches(plain_word(written), known, n=1)
    close = close or [
        word for word in known if len(written) > 2 and word.startswith(plain_word(written))
    ]
    hint = f'did you mean "{known[close[0]]}"?' if close else f"use {', '.join(known.values())}"
    place = f"{_dotted(key)}: " if key else ""
    problems.append(f'{place}unknown {what} "{written}": {hint}')
    return written


def plain_word(word: str) -> str:
    return "".join(filter(str.isalnum, word.casefold()))


def describe_problem(details: Mapping[str, Any]) -> str:
    """One of pydantic's errors as its key and cause."""
    message = details["msg"].removeprefix("Value error, ").replace("Input should", "it must")
    cause = _CAUSES.get(details["type"], message[0].lower() + message[1:])
    if details["type"] == "too_short" and isinstance(details["input"], dict):
        cause = "it is empty"
    return f"{_dotted(details['loc'])}: {cause}" if details["loc"] else cause


def _dotted(key: Key) -> str:
    """Such as `channels.deck.kind` or `events no. 2.start`."""
    return "".join(f" no. {p + 1}" if isinstance(p, int) else f".{p}" for p in key)[1:]

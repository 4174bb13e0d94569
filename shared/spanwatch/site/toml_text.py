"""TOML as text: writing a value, renaming a key, and keeping comments."""

import json
import re
import tomllib
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import date, time
from difflib import SequenceMatcher
from typing import Any

_TOKEN = re.compile(
    r'"""(?:\\.|[^\\])*?"{3,5}|\'\'\'.*?\'{3,5}|"(?:\\.|[^"\\\n])*"|\'[^\'\n]*\'|#[^\n]*|[\w-]+',
    re.DOTALL,
)
_AFTER_KEY = re.compile(r"[ \t]*[=.\]]")
_PROBE = "probe-0f6c1b7e"


def key_text(key: str) -> str:
    return key if re.fullmatch(r"[\w-]+", key, re.ASCII) else value_text(key)


def value_text(value: object) -> str:
    """On one line.

    >>> value_text({"high": 60.0, "two words": ["µ", 0.5]})
    '{ high = 60, "two words" = ["µ", 0.5] }'
    """
    if isinstance(value, Mapping):
        pairs = ", ".join(f"{key_text(key)} = {value_text(each)}" for key, each in value.items())
        return f"{{ {pairs} }}" if pairs else "{}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(value_text, value))}]"
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def with_key_renamed(
    text: str, old: str, new: str, names_in: Callable[[dict[str, Any]], list[str]]
) -> str:
    """Only where it is among a document's `names_in`. The parser says where that is."""
    for token in reversed(list(_TOKEN.finditer(text))):
        if _AFTER_KEY.match(text, token.end()):
            with suppress(ValueError):
                if list(tomllib.loads(f"{token[0]} = 0")) == [old]:
                    head, tail = text[: token.start()], text[token.end() :]
                    if _PROBE in names_in(tomllib.loads(head + _PROBE + tail)):
                        text = head + key_text(new) + tail
    return text


def with_comments_of(old: str, new: str) -> str:
    """A comment whose line has gone gets a line of its own, where that was."""
    comments = _comments(old)
    if not (lost := Counter(comments.values()) - Counter(_comments(new).values())):
        return new
    lines, kept = new.split("\n"), list[str]()
    for tag, first, last, start, end in SequenceMatcher(None, old.split("\n"), lines).get_opcodes():
        for number in range(first, last) if tag != "equal" else ():
            if lost[comment := comments.get(number, "")] > 0:
                lost[comment] -= 1
                kept.append(comment)
        kept += lines[start:end]
    return "\n".join(kept)


def _comments(text: str) -> dict[int, str]:
    """By the number of their line, from 0."""
    found, line, counted = {}, 0, 0
    for token in _TOKEN.finditer(text):
        if token[0].startswith("#"):
            line, counted = line + text.count("\n", counted, token.start()), token.start()
            found[line] = token[0]
    return found

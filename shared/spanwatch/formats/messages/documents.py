"""JSON text as documents, and the part of one that a declared path selects."""

import json
import re
from collections.abc import Iterable
from typing import Any

from spanwatch.common.errors import InputError
from spanwatch.formats.table import quote
from spanwatch.formats.vocabulary import is_time_name
from spanwatch.site.layout import Layout

_BOM = rb"(?:\xef\xbb\xbf)?\s*"
START = re.compile(_BOM + rb"(?:\[\s*)?\{")
# A list, an object that is spread over lines, or a lone one that holds others.
_DOCUMENT = re.compile(_BOM + rb"(?:\[|(?=\{)[^\n]*[{\[,][ \r]*\n|\{[^\n{]*+\{[^\n]*+\Z)")
_SPACE = re.compile(r"\s*")
_DECODER = json.JSONDecoder()


def is_document(start: bytes) -> bool:
    """Whether it must be read whole, unlike JSON Lines."""
    return bool(START.match(start) and _DOCUMENT.match(start))


def decode(place: str, text: str) -> list[Any]:
    """The documents in the text, one after another."""
    found, position = [], 0
    try:
        while (position := _after_space(text, position)) < len(text):
            document, position = _DECODER.raw_decode(text, position)
            found.append(document)
        if "\\u" in text:
            json.dumps(found, ensure_ascii=False).encode()  # refuses half a surrogate pair
    except RecursionError:
        raise InputError(f"{place}: the JSON is nested too deeply") from None
    except ValueError as error:
        line = f", line {getattr(error, 'lineno', 1)}" if "\n" in text else ""
        cause = getattr(error, "msg", error)
        raise InputError(f"{place}{line}: this is not JSON: {cause}") from None
    return found


def select(path: str, document: Any) -> Any:
    """None if the path finds no value there, or no time where it asks for one."""
    import jmespath

    try:
        found = jmespath.search(path, document)
    except jmespath.exceptions.JMESPathTypeError:  # a function was given a key that is absent
        return None
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise InputError(f"the path {quote(path)} cannot be followed: {error}") from None
    return found if any(map(_is_filled, found if isinstance(found, list) else [found])) else None


def fitting_layout(layouts: Iterable[Layout], documents: list[Any]) -> Layout | None:
    """The first whose path finds readings in the first document, or in that list's first item."""
    tried = [*documents[:1], *(d[0] for d in documents[:1] if isinstance(d, list) and d)]
    for layout in layouts:
        if layout.path and any(select(layout.path, each) for each in tried):
            return layout
    return None


def _is_filled(item: Any) -> bool:
    if not isinstance(item, dict):
        return isinstance(item, list) and any(map(_is_filled, item))
    times = [value for key, value in item.items() if is_time_name(key)]
    return None not in times and sum(value is not None for value in item.values()) > len(times)


def _after_space(text: str, position: int) -> int:
    found = _SPACE.match(text, position)
    return found.end() if found else position

"""Bridge ids: the US state in front of a structure number, and ids that look alike."""

import re
import unicodedata
from collections.abc import Iterable

from spanwatch.formats.units import fold

# By FIPS code, from 01. Empty places are codes that are not in use.
_STATES = """Alabama,Alaska,,Arizona,Arkansas,California,,Colorado,Connecticut,Delaware,
District of Columbia,Florida,Georgia,,Hawaii,Idaho,Illinois,Indiana,Iowa,Kansas,
Kentucky,Louisiana,Maine,Maryland,Massachusetts,Michigan,Minnesota,Mississippi,Missouri,Montana,
Nebraska,Nevada,New Hampshire,New Jersey,New Mexico,New York,North Carolina,North Dakota,Ohio,
Oklahoma,Oregon,Pennsylvania,,Rhode Island,South Carolina,South Dakota,Tennessee,Texas,Utah,Vermont,
Virginia,,Washington,West Virginia,Wisconsin,Wyoming"""
_CODES = {fold(name): f"{code:02}" for code, name in enumerate(_STATES.split(","), 1) if name}
_CODES |= {"americansamoa": "60", "guam": "66", "northernmarianaislands": "69"}
_CODES |= {"puertorico": "72", "virginislands": "78", "u.s.virginislands": "78"}


def state_code(text: str) -> str:
    """The two digits of a US state. A third one in NBI item 1 is FHWA's region.

    >>> [state_code(each) for each in ("9", "091", "Connecticut", "09 - Connecticut", "Wyoming")]
    ['09', '09', '09', '09', '56']
    """
    digits = re.match(r"\d+", text)
    return digits[0].zfill(2)[:2] if digits else _CODES.get(fold(text), text)


def loose_id(bridge: str) -> str:
    """An id without differences of letter case, punctuation, leading zeros or its state's form.

    >>> loose_id("B-0012/a") == loose_id("b12_A"), loose_id("Ohio-7") == loose_id("39-007")
    (True, True)
    """
    state, dash, rest = unicodedata.normalize("NFKC", bridge).casefold().partition("-")
    text = _CODES.get(state.replace(" ", ""), state) + dash + rest
    return "-".join(part.lstrip("0") or "0" for part in re.findall(r"\d+|[^\W\d_]+", text))


def lookalikes(bridges: Iterable[str]) -> list[tuple[str, str]]:
    """Of distinct ids, each that is like an earlier one, with that one."""
    first: dict[str, str] = {}
    pairs = ((bridge, first.setdefault(loose_id(bridge), bridge)) for bridge in bridges)
    return [(bridge, other) for bridge, other in pairs if bridge != other]

"""Local spellings of a time, rewritten as a date, a space and a clock such as 1:30:00 pm.

Python and pyarrow run the same rules, so these keep to what both `re` and RE2 understand.
"""

import re
import unicodedata

import pyarrow.compute as pc

from spanwatch.formats.dates import DATE
from spanwatch.formats.table import Cells
from spanwatch.formats.units import remembered

_AM = r"上午|凌晨|午前|오전|a\. ?m\.?|dop\.|vorm\.|π\.μ\."
_PM = r"下午|午後|오후|p\. ?m\.?|odp\.|nachm\.|μ\.μ\."
_END = r"($| ?(?:[ap]m|z|utc|gmt|[+-]\d))"  # of a clock that might as well be a number

_RULES = [
    (r"([+-]\d\d:?\d\d|\dz) ?[(\[].*", r"\1"),  # the zone's name, after its offset
    (r"\([^\x00-\x7f]{1,3}\)|[()]| (?:de|at|um|à|г\.) | ?(?:uhr|hrs)$", " "),
    (r"(\d)(?:st|nd|rd|th)([ ,])", r"\1\2"),
    # Chinese, Japanese and Korean
    (r"(\d+) ?[年년] ?(\d+) ?[月월] ?(\d+) ?[日일]?", r"\1-\2-\3 "),
    (r"[时時点시] ?(\d)[分분]", r":0\1分"),
    (r"[时時点시分분] ?(\d)", r":\1"),
    (r"[时時点시]$", ":00"),
    (r"[分분秒초]", ""),
    (_AM, " am"),
    (_PM, " pm"),
    (r"\s+", " "),
    (r" ([ap]m) ?(\d[\d:.]*)", r" \2 \1"),
    (r"^ | $", ""),
    # The clock before the year, as in C's ctime, or before the date
    (r"^(.*[a-z] \d\d?) (\d\d?:[\d:.]+(?: [a-z]{2,5})?) (\d{4})$", r"\1 \3 \2"),
    (rf"^(\d\d?:[\d:.]+(?: ?[ap]m)?)[ ,]+({DATE})$", r"\2 \1"),
    (r"^((?:19|20)\d\d)([01]\d)([0-3]\d)[t :_-](\d)", r"\1-\2-\3 \4"),
    # A bar marks where the clock starts, while its own separators are made colons
    (rf"^({DATE})\.?(?:[t ,_:]{{1,3}}| - )(\d)", r"\1|\2"),
    (r"\|(\d\d?)[.h_-](\d\d)[.m_-](\d\d)s?", r"|\1:\2:\3"),
    (r"\|(\d\d)(\d\d)(\d\d)($|\D)", r"|\1:\2:\3\4"),
    (rf"\|(\d\d?)(?:[._]| ?h ?)(\d\d){_END}", r"|\1:\2\3"),
    (rf"\|(\d\d)(\d\d){_END}", r"|\1:\2\3"),
    (r"\|(\d\d?)h?($| ?(?:[ap]m|z|utc|gmt))", r"|\1:00\2"),
    (r":(\d):", r":0\1:"),
    (r"(:\d\d):(\d)($|\D)", r"\1:0\2\3"),
    (r"(\d:\d\d:\d\d):(\d{3})($|\D)", r"\1.\2\3"),
    (r"(utc|gmt) ?([+-]) ?", r"\1\2"),
    (r"\|", " "),
]
_COMPILED = [(re.compile(pattern), plain) for pattern, plain in _RULES]


@remembered
def respelt(cell: str) -> str:
    """
    >>> respelt("2024年3月14日 下午1時30分"), respelt("20240314T133000Z")
    ('2024-3-14 1:30 pm', '2024-03-14 13:30:00z')
    """
    cell = unicodedata.normalize("NFKC", cell).lower()
    for pattern, plain in _COMPILED:
        cell = pattern.sub(plain, cell)
    return cell


def all_respelt(text: Cells) -> Cells:
    # pyarrow's NFKC leaves Korean syllables in pieces.
    for pattern, plain in _RULES:
        text = pc.replace_substring_regex(text, pattern, plain)
    return text

"""Which declared layout, of the options or of a site's sources, holds for a file."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import PurePath

from spanwatch.common.errors import InputError
from spanwatch.formats.apply.shapes import date_columns
from spanwatch.formats.files import Source
from spanwatch.formats.options import ReadOptions
from spanwatch.formats.table import Table, listing
from spanwatch.formats.units import fold, split_unit
from spanwatch.site.layout import Layout
from spanwatch.site.message_layout import MessageLayout
from spanwatch.site.schema import Site

Format = Callable[[Source, ReadOptions], Iterator[Table]]

_PLAIN_CSV = re.compile(rb"time,[^\n]*(?:\n\d{4}-\d\d-\d\dT[\d:.]+Z,|$)")
_OVERRIDDEN = ("timezone", "date_order", "decimal", "encoding")  # by the option of the same name


def choose_layout(
    source: Source, read: Format, site: Site | None, options: ReadOptions
) -> Layout | None:
    """That of the options; else the one whose `files` match; else the one that fits best."""
    if options.layout or not site:
        return options.layout
    unset = {key: None for key in _OVERRIDDEN if getattr(options, key)}
    layouts = {n: s.layout.model_copy(update=unset) for n, s in site.sources.items() if s.layout}
    name = PurePath(source.name).name.lower()
    for layout in layouts.values():
        if any(fnmatchcase(name, pattern.lower()) for pattern in layout.files):
            return layout
    if not layouts or _is_plain_csv(source, site):
        return None

    fitting: dict[str, Layout] = {}
    for each, layout in layouts.items():
        keys = layout.model_dump(exclude_defaults=True).keys()
        if keys and not keys & {"files", *MessageLayout.model_fields}:  # a message's path must fit
            own = [name for name, channel in site.channels.items() if channel.source == each]
            if _fits(layout, own, read(source, with_layout(options, layout, site))):
                fitting[each] = layout
    most = max((len(layout.named_columns) for layout in fitting.values()), default=0)
    best = {each: layout for each, layout in fitting.items() if len(layout.named_columns) == most}
    if len(set(best.values())) > 1:
        raise InputError(
            f"{source.name}: the layouts of the sources {listing(list(best))} all fit it; "
            'say which files each is for, as in files = "pier*.csv"'
        )
    return next(iter(best.values()), None)


def with_layout(options: ReadOptions, layout: Layout | None, site: Site | None) -> ReadOptions:
    """The options for one file, in which a format's module finds all that was declared."""
    options = options.with_defaults_of(site.bridge) if site else options
    if layout is None:
        return options
    decimal, encoding = layout.decimal or options.decimal, layout.encoding or options.encoding
    return replace(options, layout=layout, decimal=decimal, encoding=encoding)


def _is_plain_csv(source: Source, site: Site) -> bool:
    """What `convert` and `send` write needs no layout, and must not be given another's."""
    names = source.start.partition(b"\n")[0].decode(errors="replace").split(",")[1:]
    return bool(_PLAIN_CSV.match(source.start)) and any(name in site.channels for name in names)


def _fits(layout: Layout, channels: list[str], tables: Iterator[Table]) -> bool:
    """Whether the first table has the columns that the layout names, and one of the channels."""
    try:
        table = next((table for table in islice(tables, 20) if table.columns), None)
    except InputError:
        return False
    if table is None or (layout.columns and table.has_headings):
        return False
    if layout.separator and not table.separator:
        return False
    if layout.dates_across and not date_columns(table):
        return False
    if not all(map(table.find, layout.named_columns)):
        return False
    words = [w for c in table.columns for w in (split_unit(c.name)[0], *c.sample()) if w]
    return not channels or any(fold(n).endswith(tuple(map(fold, words))) for n in channels)

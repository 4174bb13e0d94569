"""Keep apart the sensors that share a name, and differ only in their station, sheet or the like."""

from collections import defaultdict
from itertools import pairwise

import numpy as np

from spanwatch.common.errors import InputError
from spanwatch.formats.shelf import Shelf, Span, Stored
from spanwatch.formats.table import Origin, listing, quote, setting
from spanwatch.formats.units import fold

_COMPARED = 50  # blocks of each origin, where two overlap

Blocks = dict[Origin, list[Stored]]  # of one channel


def tell_apart(shelf: Shelf, has_site: bool, notes: list[str]) -> None:
    """Give such sensors a channel each. A site's channels are fixed, so there it is an error."""
    found: dict[str, Blocks] = defaultdict(lambda: defaultdict(list))
    for block in shelf.blocks:
        for channel, origin in block.origins.items():
            found[channel][origin].append(block)
    known, renamed = set(shelf.channels()), {}
    for channel, blocks in found.items():
        labels = _labels(list(blocks))
        several = list(dict.fromkeys(labels.values()))
        if not has_site:  # as where one file holds several stations, and another only one of them
            for origin in blocks:
                if named := [n for label in origin if (n := f"{label.text}_{channel}") in known]:
                    renamed[channel, origin] = named[0]
        if len(several) < 2 or channel not in known:
            continue
        overlap = _overlap(channel, blocks, labels)
        example = quote(f"{several[0]}_{channel}")
        if has_site and overlap:
            raise InputError(
                f"{overlap}: {listing(several)} each have a {quote(channel)}. Give each its own "
                f"channel in the site file, such as {example}. If they are one sensor, "
                + setting("id_columns", "[]")
            )
        if has_site or not (overlap or _surely_differ(list(blocks))):
            if _surely_differ(list(blocks)):
                notes.append(f"{listing(several)} follow each other, and were read as one source.")
            continue
        renamed |= {(channel, origin): f"{label}_{channel}" for origin, label in labels.items()}
        notes.append(f"{listing(several)} have channels of the same name, which were kept apart.")
    if renamed:
        shelf.rename(renamed)


def check_files(shelf: Shelf) -> None:
    """Two loggers' files may differ in nothing but their names, and the times of their readings."""
    blocks = sorted(shelf.blocks, key=lambda block: block.span)
    for one, other in pairwise(blocks):
        span = other.span[0], min(one.span[1], other.span[1])
        common = [name for name in one.units if name in other.units]
        if one.file == other.file or span[0] >= span[1] or not common:
            continue
        if len(np.intersect1d(one.rows_in(span)[1], other.rows_in(span)[1])):
            continue  # the values that differ are counted when they are merged
        for name in common:
            if _lie_apart(*(_within(name, [each], each.span)[1] for each in (one, other))):
                raise InputError(
                    f"{one.file}, {other.file}: each has a {quote(name)} in the same period, with "
                    "quite other values. If they are two sensors, give each source's layout its "
                    f"files and a prefix. If they are one, {setting('id_columns', '[]')}"
                )


def _lie_apart(one: np.ndarray, other: np.ndarray) -> bool:
    if min(len(one), len(other)) < 3:
        return False
    usual = max(np.median(np.abs(np.diff(each))) for each in (one, other))
    return bool(
        abs(np.median(one) - np.median(other)) > max(10 * usual, np.std(one), np.std(other))
    )


def _labels(origins: list[Origin]) -> dict[Origin, str]:
    """What sets each apart: one of its labels if that will do, or else all that differ."""
    texts: dict[str, set[str]] = defaultdict(set)
    for label in (label for origin in origins for label in origin):
        texts[label.key].add(fold(label.text))
    differing = {o: [each for each in o if len(texts[each.key]) > 1] for o in origins}
    kinds = len({tuple(fold(each.text) for each in own) for own in differing.values() if own})
    enough = [key for key, own in texts.items() if len(own) == kinds > 1][:1] or list(texts)
    joined = {o: "_".join(e.text for e in own if e.key in enough) for o, own in differing.items()}
    return {origin: text for origin, text in joined.items() if text}


def _surely_differ(origins: list[Origin]) -> bool:
    sure = {(each.key, fold(each.text)) for origin in origins for each in origin if each.is_sure}
    return len(sure) > len(dict(sure))


def _overlap(channel: str, blocks: Blocks, labels: dict[Origin, str]) -> str | None:
    """The files, if any, in which two origins have different readings of the same period."""
    grouped: dict[str, list[Stored]] = defaultdict(list)
    for origin, label in labels.items():
        grouped[label] += blocks[origin]
    groups = sorted(grouped.values(), key=_span)
    longest = groups[0]
    for group in groups[1:]:
        span = _span(group)[0], min(_span(group)[1], _span(longest)[1])
        if span[0] < span[1] and _differ(*(_within(channel, g, span) for g in (longest, group))):
            return ", ".join(dict.fromkeys([longest[0].file, group[0].file]))
        longest = max(longest, group, key=lambda each: _span(each)[1])
    return None


def _span(blocks: list[Stored]) -> Span:
    return min(block.span[0] for block in blocks), max(block.span[1] for block in blocks)


def _within(channel: str, blocks: list[Stored], span: Span) -> tuple[np.ndarray, np.ndarray]:
    """Times and values."""
    times, values = [np.empty(0, "datetime64[us]")], [np.empty(0)]
    for block in [b for b in blocks if b.span[0] < span[1] and span[0] < b.span[1]][:_COMPARED]:
        rows, own = block.rows_in(span)
        column = block.values[rows][:, list(block.units).index(channel)]
        times.append(own[~np.isnan(column)])
        values.append(column[~np.isnan(column)])
    return np.concatenate(times), np.concatenate(values)


def _differ(one: tuple[np.ndarray, np.ndarray], other: tuple[np.ndarray, np.ndarray]) -> bool:
    """Two exports of one sensor agree where they overlap."""
    shared, mine, theirs = np.intersect1d(one[0], other[0], return_indices=True)
    if len(shared):
        return bool(np.mean(one[1][mine] != other[1][theirs]) > 0.5)
    return bool(len(one[0]) and len(other[0]))

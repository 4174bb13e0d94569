"""A site's own clock and labels. What is stored stays in UTC, and by channel name."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from spanwatch.reports.page import Figure
from spanwatch.reports.phrases import duration
from spanwatch.site.schema import Site

_WRITTEN = re.compile(r"(\d{4}-\d\d-\d\d \d\d:\d\d) UTC\b(?![+-])")  # by `wording.when`
_STAMPED = re.compile(r"\d{4}-\d\d-\d\d([ _])\d\d:\d\d:\d\d")  # by `traces.stamp`


@dataclass(frozen=True)
class Local:
    """A bridge's pages get one as `local`. Without a site, it is UTC and changes no name."""

    site: Site | None = None

    @property
    def zone(self) -> tzinfo:
        return self.site.bridge.zone if self.site else UTC

    @property
    def zone_name(self) -> str:
        """Such as "Europe/Zurich" or "UTC+01:00"."""
        return str(self.zone)

    def clock(self, moment: datetime) -> str:
        """As the site's clock showed it, with no zone."""
        return f"{moment.astimezone(self.zone):%Y-%m-%d %H:%M}"

    def when(self, moment: datetime) -> str:
        """Such as "2024-07-01 14:00 CEST"."""
        short = moment.astimezone(self.zone).tzname() or ""
        return f"{self.clock(moment)} {short if short[:1].isalpha() else 'UTC' + short}"

    def ago(self, moment: datetime | None) -> str:
        """Such as "3 hours ago", or the date if that was months ago."""
        if moment is None:
            return "never"
        span = datetime.now(UTC) - moment
        if span > timedelta(days=60):
            return f"{moment.astimezone(self.zone):%Y-%m-%d}"
        minutes = timedelta(minutes=span // timedelta(minutes=1))
        return f"{duration(minutes)} ago" if minutes > timedelta(0) else "just now"

    def label(self, name: str) -> str:
        return self.site.label(self.site.renamed.get(name, name)) if self.site else name

    def labels(self, names: tuple[str, ...] | list[str]) -> list[str]:
        return [self.label(name) for name in names]

    def text(self, stored: str) -> str:
        """An alert's or an event's words, with the site's times and today's labels."""
        text = _WRITTEN.sub(lambda found: self.when(_utc(found[1])), stored)
        return self._names.sub(self._relabel, text) if self._names else text

    def figure(self, figure: Figure) -> Figure:
        """A figure in UTC, moved onto the site's clock. Plotly itself knows no zones."""
        if self.zone is UTC:
            return figure
        moved = self._moved(figure)
        for trace, original in zip(moved["data"], figure["data"], strict=True):
            if "x0" in trace and isinstance(values := trace.get("y"), dict):
                self._follow_clock_changes(trace, _utc(original["x0"]), _length(values))
        axis = moved["layout"].get("xaxis", {})
        if "hoverformat" in axis:
            axis["hoverformat"] = axis["hoverformat"].replace("UTC", self.zone_name)
        return moved

    @cached_property
    def _labelled(self) -> dict[str, str]:
        names = [*self.site.channels, *self.site.renamed] if self.site else []
        return {name: self.label(name) for name in names if self.label(name) != name}

    @cached_property
    def _names(self) -> re.Pattern[str] | None:
        """Labels are matched too, so that a name within one is left alone."""
        words = sorted({*self._labelled, *self._labelled.values()}, key=len, reverse=True)
        return re.compile(whole_word(*words)) if words else None

    def _relabel(self, found: re.Match[str]) -> str:
        """A name such as "deck" or "2" may be ordinary text, unless the sentence opens with it."""
        name = found[0]
        is_ordinary = found.start() > 0 and re.fullmatch(r"[a-z ]+|[\d.]+", name)
        return name if is_ordinary else self._labelled.get(name, name)

    def _moved(self, part: Any) -> Any:
        if isinstance(part, dict):
            return {
                key: each if key == "bdata" else self._moved(each) for key, each in part.items()
            }
        if isinstance(part, list):
            return [self._moved(each) for each in part]
        if not isinstance(part, str):
            return part
        text = _STAMPED.sub(self._restamp, part)
        return _WRITTEN.sub(lambda found: self.when(_utc(found[1])), text)

    def _restamp(self, found: re.Match[str]) -> str:
        return f"{_utc(found[0]).astimezone(self.zone):%Y-%m-%d{found[1]}%H:%M:%S}"

    def _follow_clock_changes(self, trace: dict[str, Any], start: datetime, count: int) -> None:
        """Evenly spaced points are no longer so where summer time begins or ends."""
        times = pd.Timestamp(start) + pd.to_timedelta(np.arange(count) * trace["dx"], "ms")
        shown = times.tz_convert(self.zone).tz_localize(None)
        if (shown - times.tz_localize(None)).nunique() > 1:
            del trace["x0"], trace["dx"]
            trace["x"] = shown.to_numpy("M8[ms]").astype(np.int64).tolist()


def whole_word(*words: str) -> str:
    """A pattern for any of these names, but not within a longer one."""
    return rf"(?<![\w-])(?:{'|'.join(map(re.escape, words))})(?![\w-]|\.\w)"


def _utc(text: str) -> datetime:
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def _length(packed: dict[str, str]) -> int:
    """Of one of plotly's binary arrays."""
    return len(packed["bdata"].rstrip("=")) * 3 // 4 // np.dtype(packed["dtype"]).itemsize

"""Messages that take readings to their limits, and to no model."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np
import pandas as pd

from spanwatch.formats.doubts import limit_inputs
from spanwatch.site.schema import Site
from spanwatch_services.runtime.messages import Readings, Unmodelled

MESSAGE_VALUES = 50_000  # so that a message stays under Kafka's usual 1 MB
REMEMBERED_ROWS = 4_000_000  # of a bridge; more than a request or a folder's round holds
REMEMBERED_SECONDS = 3600  # after its readings were last kept waiting

Selection = list[tuple[pd.DataFrame, str]]  # each frame with its doubt


def select(frames: Iterable[tuple[pd.DataFrame, str]], site: Site) -> Selection:
    """Every value that a limit rests on: rates and durations need those within the limits too."""
    if not (given := [(frame, doubt) for frame, doubt in frames if frame.size]):
        return []
    wanted = limit_inputs(site)
    return [(f.loc[:, f.columns.isin(wanted)].dropna(how="all"), doubt) for f, doubt in given]


def messages_of(selection: Selection) -> Iterator[Unmodelled]:
    for frame, doubt in selection:
        size = max(MESSAGE_VALUES // (frame.shape[1] + 1), 1)
        for start in range(0, len(frame), size):
            readings = Readings.from_frame(frame.iloc[start : start + size])
            yield Unmodelled(readings=readings, doubt=doubt)


class SentRows:
    """A sender that is refused tries again, often with more rows. Each row need go only once."""

    def __init__(self) -> None:
        self._hashes: dict[str, tuple[float, np.ndarray]] = {}  # by bridge, with when last used

    @contextmanager
    def sending(self, bridge: str, selection: Selection) -> Iterator[Selection]:
        """The rows that are new. They count as sent unless the block raises."""
        now = time.monotonic()
        recent = self._hashes.copy().items()
        self._hashes = {name: kept for name, kept in recent if now - kept[0] < REMEMBERED_SECONDS}
        _, known = self._hashes.get(bridge, (now, np.empty(0, np.uint64)))
        hashes = [_row_hashes(frame, doubt) for frame, doubt in selection]
        masks = [_is_new(each, known) for each in hashes]
        yield [(frame[new], doubt) for (frame, doubt), new in zip(selection, masks, strict=True)]
        added = [each[new] for each, new in zip(hashes, masks, strict=True)]
        self._hashes[bridge] = now, np.concatenate([known, *added])[-REMEMBERED_ROWS:]


def _row_hashes(frame: pd.DataFrame, doubt: str) -> np.ndarray:
    heading = np.uint64(abs(hash((doubt, *frame.columns))))
    return pd.util.hash_pandas_object(frame).to_numpy() ^ heading


def _is_new(hashes: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Only the few new hashes are put in a table, and not the many known ones."""
    return ~pd.Index(hashes).isin(known[pd.Index(known).isin(hashes)])

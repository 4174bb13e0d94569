"""A small plot of a channel, as the parts of an SVG that needs no script."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

WIDTH, HEIGHT = 200, 50
_COLUMNS = 100
_MARGIN = 3


class Sketch(BaseModel):
    path: str  # the band between the lowest and highest values, broken at gaps
    levels: list[float] = []  # the height of each mark


def sketch(
    instants: np.ndarray,
    lows: np.ndarray,
    highs: np.ndarray,
    span: tuple[int, int],
    marks: Sequence[float] = (),
) -> Sketch:
    """Of finite values, in the order of time."""
    if not len(instants):
        return Sketch(path="")
    shares = (instants - span[0]) / max(span[1] - span[0], 1)
    columns, firsts = np.unique((shares * _COLUMNS).astype(int), return_index=True)
    lows, highs = np.minimum.reduceat(lows, firsts), np.maximum.reduceat(highs, firsts)
    extent = min([lows.min(), *marks]), max([highs.max(), *marks])

    def heights(values: Sequence[float] | np.ndarray) -> list[float]:
        return np.ravel(np.interp(values, extent, (HEIGHT - _MARGIN, _MARGIN))).round(1).tolist()

    usual = np.median(np.diff(columns)) if len(columns) > 1 else 1
    parts = []
    for run in np.split(np.arange(len(columns)), np.flatnonzero(np.diff(columns) > 2 * usual) + 1):
        across = (columns[run] * WIDTH // _COLUMNS).tolist()
        outline = zip(across + across[::-1], heights([*highs[run], *lows[run][::-1]]), strict=True)
        parts.append(f"M{' '.join(f'{x},{y:g}' for x, y in outline)}Z")
    return Sketch(path="".join(parts), levels=heights(marks))

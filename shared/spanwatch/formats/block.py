"""Channels that were read at the same times."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from spanwatch.formats.table import Origin


@dataclass
class Block:
    file: str
    line_word: str
    lines: np.ndarray
    times: np.ndarray  # datetime64[us], UTC
    values: np.ndarray  # row × channel
    units: dict[str, str]  # of each channel in turn; empty where the file states none
    remarks: dict[str, str] = field(default_factory=dict)  # channels of words only, and their place
    origins: dict[str, Origin] = field(default_factory=dict)  # by channel, beyond its name

    def __getitem__(self, rows: np.ndarray) -> Self:
        return replace(
            self, lines=self.lines[rows], times=self.times[rows], values=self.values[rows]
        )

"""Watch the free space on the disk that holds the data folder."""

import shutil
from pathlib import Path

from spanwatch_services.runtime.log import Unavailable

RESERVE_BYTES = 100_000_000  # readings may not take these, so that alerts can still be stored
LOW_BYTES = 1_000_000_000
AMPLE_BYTES = 1_200_000_000  # higher, as snapshots and journals come and go


class Disk:
    def __init__(self, folder: Path) -> None:
        self._folder, self._is_filling = folder, False

    def check_filling(self) -> None:
        free = shutil.disk_usage(self._folder).free
        self._is_filling = free < (AMPLE_BYTES if self._is_filling else LOW_BYTES)
        if self._is_filling:
            raise Unavailable(
                f"the disk is filling up: its free space fell below {LOW_BYTES // 10**6:,} MB"
            )

    def check_full(self) -> None:
        check_space(self._folder)


def check_space(folder: Path, reserve: int | None = None) -> None:
    reserve = reserve or RESERVE_BYTES
    if shutil.disk_usage(folder).free < reserve:
        raise Unavailable(f"the disk has less than {reserve // 10**6} MB free")

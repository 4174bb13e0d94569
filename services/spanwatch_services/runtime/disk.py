"""Watch the free space on the disk that holds the data folder."""

import shutil
from pathlib import Path

from spanwatch_services.runtime.log import Unavailable
from spanwatch_services.runtime.sqlite_log import RESERVE_BYTES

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
        if shutil.disk_usage(self._folder).free < RESERVE_BYTES:
            raise Unavailable(f"the disk has less than {RESERVE_BYTES // 10**6} MB free")

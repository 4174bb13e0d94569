"""A detector's saved state, with the offset that it covers. The newest few are kept."""

import io
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from spanwatch.monitor import Monitor
from spanwatch_services.runtime.files import write_durably
from spanwatch_services.runtime.outputs import Status
from spanwatch_services.runtime.threads import logger

KEPT = 3


@dataclass
class Snapshot:
    offset: int
    status: Status
    monitor: Monitor


class Snapshots:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def save(self, snapshot: Snapshot) -> None:
        data = io.BytesIO()
        with zipfile.ZipFile(data, "w") as archive:  # whose checksums reveal damage
            archive.writestr("status.json", snapshot.status.model_dump_json())
            archive.writestr("monitor.npz", snapshot.monitor.snapshot())
        write_durably(self._path(snapshot.offset), data.getvalue())
        # Later ones were passed over by `newest`, so they are damaged.
        offsets = self.offsets()
        kept = [offset for offset in offsets if offset <= snapshot.offset][-KEPT:]
        for path in [*map(self._path, set(offsets) - set(kept)), *self.folder.glob(".partial-*")]:
            path.unlink()

    def newest(self, at_most: float = float("inf")) -> Snapshot | None:
        return next(self._readable(at_most), None)

    def offsets(self) -> list[int]:
        return sorted(int(path.stem) for path in self.folder.glob("[0-9]" * 15 + ".zip"))

    def _readable(self, at_most: float) -> Iterator[Snapshot]:
        for offset in reversed([offset for offset in self.offsets() if offset <= at_most]):
            try:
                with zipfile.ZipFile(self._path(offset)) as archive:
                    status = Status.model_validate_json(archive.read("status.json"))
                    monitor = Monitor.restore(archive.read("monitor.npz"))
            except Exception as error:  # damage takes many forms, and the log can make up for it
                logger.warning("%s is passed over: %s", self._path(offset), error)
            else:
                yield Snapshot(offset, status, monitor)

    def _path(self, offset: int) -> Path:
        return self.folder / f"{offset:015}.zip"

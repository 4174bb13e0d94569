"""Earlier states of a bridge's monitor, to rewind to: close together lately, and few from long ago.

They only save time. One that is missing, damaged or of another version is passed over.
"""

import re
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from weakref import WeakValueDictionary

from isal import isal_zlib as zlib

from spanwatch.common.errors import InputError
from spanwatch.monitor import archive
from spanwatch.site.schema import Site
from spanwatch_services.detector.track import Track
from spanwatch_services.runtime.place import Place
from spanwatch_services.runtime.snapshots import IN_MEMORY
from spanwatch_services.runtime.threads import logger

OVERSHOOT = 0.7  # of the age of a change: a rewind begins at most about this much before it
MOST_SPARES = 16  # in the memory of one process, as each is as large as a live monitor
_SPARES: WeakValueDictionary[str, Track] = WeakValueDictionary()  # by place
_NAME = re.compile(r"\d{15}_-?\d+\.checkpoint")


@dataclass(frozen=True)
class Checkpoint:
    until: int
    offset: int  # of the log, when it was written

    @property
    def name(self) -> str:
        return f"{self.offset:015}_{self.until}.checkpoint"


class Checkpoints:
    def __init__(self, place: str, valid: list[Checkpoint]) -> None:
        """`valid` is kept up to date, oldest first."""
        self._place, self._valid = Place(place), valid
        self.spare: Track | None = None  # in memory, where the next change is likely to begin
        self._spare_at: int | None = None  # or the instant of the checkpoint that stands for it

    def due_at(self, track: Track, goal: int, steps: int) -> int:
        """Where the track should next leave one, at least so many steps after the last."""
        last = max((c.until for c in self._valid if c.until <= track.until), default=track.start)
        share = OVERSHOOT / 2 / (1 + OVERSHOOT / 2)
        due = last + max(steps * track.grid.interval, int(share * (goal - last)))
        return track.grid.floor(due)

    def save(self, track: Track, offset: int, goal: int) -> None:
        checkpoint = Checkpoint(track.until, offset)
        with suppress(OSError), IN_MEMORY:  # a snapshot will fail too, and that is reported
            self._place.write(checkpoint.name, zlib.compress(archive.dump(track), level=1))
        kept: list[Checkpoint] = []
        for each in sorted({*self._valid, checkpoint}, key=lambda each: each.until):
            is_dense = kept[1:] and each.until - kept[-2].until <= OVERSHOOT * (goal - each.until)
            if is_dense and kept[-1].until != self._spare_at:
                kept.pop()
            kept.append(each)
        self._valid[:] = kept

    def keep_spare(self, track: Track, offset: int, goal: int) -> None:
        """The next revision is likely to set out from where this track is now."""
        self.spare = self._spare_at = None
        if len(_SPARES) < MOST_SPARES:
            self.spare = _SPARES[str(self._place)] = deepcopy(track)
        else:
            self._spare_at = track.until
            self.save(track, offset, goal)

    def void_after(self, instant: int) -> None:
        self._valid[:] = [each for each in self._valid if each.until <= instant]
        if self.spare and self.spare.until > instant:
            self.spare = None

    def latest(self, site: Site, start: int) -> Track:
        """The track that has come farthest, or else a new one."""
        spare, self.spare = self.spare, None
        _SPARES.pop(str(self._place), None)
        spare = spare if spare and spare.fits(site, start) else None
        while self._valid and not (spare and spare.until >= self._valid[-1].until):
            if (track := self._load(self._valid[-1])) and track.fits(site, start):
                return track
            self._valid.pop()
        return spare or Track.new(site)

    def sweep(self, offset: int) -> None:
        """Delete those that are no longer valid. Later ones may be another worker's."""
        needed = {each.name for each in self._valid}
        for name in self._place.names(_NAME):
            if name not in needed and int(name[:15]) <= offset:
                self._place.remove(name)

    def _load(self, checkpoint: Checkpoint) -> Track | None:
        try:
            with IN_MEMORY:
                data = zlib.decompress(self._place.read(checkpoint.name))
                return archive.load(Track, data, checkpoint.name)
        except (FileNotFoundError, NotADirectoryError, InputError, zlib.error) as error:  # type: ignore[misc]
            logger.warning("A checkpoint in %s is passed over: %s", self._place, error)
            return None

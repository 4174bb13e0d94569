"""The numbers of columns that the site file lacks, which a service keeps for a later channel."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from spanwatch.common.errors import InputError
from spanwatch.formats.block import Block
from spanwatch.formats.merge import Merger
from spanwatch.formats.names import Namer
from spanwatch.formats.origins import tell_apart
from spanwatch.formats.shelf import Shelf
from spanwatch.formats.strays import believable_spans
from spanwatch.formats.table import listing
from spanwatch.site.schema import Site
from spanwatch.site.wording import counted

MAX_UNKNOWN = 200  # columns
MAX_NAME = 200  # characters


class NoChannelError(InputError):
    def __init__(self, name: str, columns: list[str]) -> None:
        super().__init__(f"{name}: none of the columns {listing(columns)} is in the site file")
        self.columns = columns


def keepable(names: Iterable[str], site: Site) -> Iterator[str]:
    """Those that a new channel could have: no present channel would take them."""
    namer = Namer(site)
    for name in names:
        is_free = name not in site.channels and len(name) <= MAX_NAME and name.isprintable()
        if name and is_free and not namer.channel(name):
            yield name


def left_out_note(names: list[str], kept: int) -> str:
    note = f"Left out, as they are not in the site file: {listing(names)}."
    promise = f" The numbers of {counted(kept, 'column')} are kept, for channels added later."
    return note + promise if kept else note


class Unknown:
    """Give it to the reader, and it takes the first `MAX_UNKNOWN` such columns that hold numbers.

    They are kept apart from the readings, so that nothing in them can change or refuse those.
    """

    def __init__(self, site: Site) -> None:
        self.shelf, self._site = Shelf(), site
        self.names: list[str] = []  # once all is read
        self._taken: set[str] = set()

    def wanted(self, names: Iterable[str]) -> set[str]:
        """Those that are worth reading. Some may turn out to hold no number."""
        wanted = self._taken.copy()
        new = (name for name in names if name not in wanted)
        for name in keepable(new, self._site) if len(wanted) < MAX_UNKNOWN else ():
            if len(wanted) == 2 * MAX_UNKNOWN:
                break
            wanted.add(name)
        return wanted

    def put(self, block: Block) -> None:
        places = {}
        for place, name in enumerate(block.units):
            has_room = name in self._taken or len(self._taken) < MAX_UNKNOWN
            if has_room and np.isfinite(block.values[:, place]).any():
                self._taken.add(name)
                places[name] = place
        units = {name: block.units[name] for name in places}
        origins = {name: origin for name, origin in block.origins.items() if name in places}
        values = block.values[:, list(places.values())]
        self.shelf.put(replace(block, values=values, units=units, remarks={}, origins=origins))

    def finish(self) -> None:
        if self.shelf.blocks:
            with suppress(InputError):
                tell_apart(self.shelf, has_site=False, notes=[])
            self.names = list(keepable(self.shelf.channels(), self._site))[:MAX_UNKNOWN]

    def frames(self, names: list[str]) -> Iterator[pd.DataFrame]:
        """In the order of time, without empty rows and those of a broken clock."""
        for span in believable_spans(self.shelf.times(self.shelf.span())) if names else ():
            for parts in self.shelf.windows(span):
                for frame in Merger(names).frames([part.read().only(names) for part in parts]):
                    yield frame.dropna(how="all")

    def whole(self, most_cells: int) -> pd.DataFrame:
        """With as many of the columns as fit."""
        rows = sum(map(len, self.shelf.times(self.shelf.span()))) if self.names else 1
        frames = list(self.frames(self.names[: most_cells // rows]))
        return pd.concat(frames) if frames else pd.DataFrame()

    def close(self) -> None:
        self.shelf.close()

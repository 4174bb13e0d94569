"""A record's files, in a folder or an object store. None is changed once it is written."""

import re
import secrets
from functools import lru_cache

import pyarrow as pa
from pydantic import ValidationError

from spanwatch.monitor.align.table import Table
from spanwatch_services.record.head import Head
from spanwatch_services.record.tables import from_parquet, to_parquet
from spanwatch_services.runtime.log import Unavailable
from spanwatch_services.runtime.place import Place
from spanwatch_services.runtime.threads import logger

CACHED_PAGES = 8  # in one process, of about 4 MB each
HEAD = re.compile(r"\d{15}\.json")
_PAGE = re.compile(r"\d{15}-\w+\.parquet")


class Damaged(Unavailable):
    def __init__(self, place: Place, name: str) -> None:
        super().__init__(
            f"{place}/{name} is damaged, missing or of a later release. Restore it from a backup, "
            "or stop the service and move its folder aside to have it made again from the log"
        )


class Shelf:
    """Two workers may overlap while a bridge is handed over. Neither deletes the other's files."""

    def __init__(self, place: str) -> None:
        self._place = Place(place)
        self._heads: dict[str, set[str]] = {}  # the latest two, with their pages

    def head(self) -> Head:
        """The newest that is sound."""
        names = self._place.names(HEAD)
        for name in reversed(names):
            try:
                head = Head.model_validate_json(self._place.read(name))
            except ValidationError as error:
                if error.errors()[0]["loc"] == ("version",):
                    break
                logger.warning("%s/%s is damaged, and is passed over", self._place, name)
            else:
                self._heads = {names[-1]: {page.file for page in head.pages}}
                return head
        if names:
            raise Damaged(self._place, names[-1])
        return Head()

    def write(self, table: Table, offset: int) -> str:
        name = f"{offset:015}-{secrets.token_hex(4)}.parquet"
        self._place.write(name, to_parquet(table))
        return name

    def commit(self, head: Head) -> None:
        """What the head before it lists stays too."""
        if (newest := self._place.names(HEAD)[-1:]) != list(self._heads)[-1:]:
            raise Unavailable(f"another worker has written {self._place}/{''.join(newest)}")
        name = f"{head.offset:015}.json"
        self._place.write(name, head.model_dump_json().encode())
        self._heads[name] = {page.file for page in head.pages} | self._heads.get(name, set())
        self._heads = dict(sorted(self._heads.items())[-2:])
        needed, oldest = set().union(*self._heads.values()), min(self._heads)[:15]
        for each in (*self._place.names(HEAD), *self._place.names(_PAGE)):
            if each[:15] < oldest and each not in needed:
                self._place.remove(each)

    @lru_cache(CACHED_PAGES)  # noqa: B019 (a shelf is small, and all share the one cache)
    def read(self, name: str) -> Table:
        try:
            data = self._place.read(name)
        except FileNotFoundError:
            raise Damaged(self._place, name) from None
        try:
            return from_parquet(data)
        except (pa.ArrowInvalid, OSError):
            raise Damaged(self._place, name) from None

"""Where saved views and drawings are kept. People made them, so nothing can work them out again."""

from collections.abc import Iterator
from contextlib import closing
from functools import cache
from importlib.resources import files
from typing import Annotated

from fastapi import Depends

from spanwatch.common.errors import InputError
from spanwatch_services.console.context import MAX_NAME, Context
from spanwatch_services.runtime.data_folder import DataFolder
from spanwatch_services.runtime.database import Database
from spanwatch_services.runtime.migrations import scripts_in


def opened(folder: DataFolder) -> closing[Database]:
    """For each use and not at the start, so that damage to this file cannot stop the monitoring."""
    return closing(Database(folder.views, _scripts()))


def checked_name(given: str) -> str:
    name = " ".join(given.split())
    if not (0 < len(name) <= MAX_NAME and name.isprintable()):
        raise InputError(f"name: give it a name of at most {MAX_NAME} characters")
    return name


@cache
def _scripts() -> list[str]:
    return scripts_in(files(__package__) / "migrations")


def _for_request(console: Context) -> Iterator[Database]:
    with opened(console.process.folder) as database:
        yield database


Kept = Annotated[Database, Depends(_for_request)]

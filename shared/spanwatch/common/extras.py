"""Parts whose libraries are installed only on request."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from spanwatch.common.errors import InputError


@contextmanager
def extra(name: Literal["kafka", "text", "tune"]) -> Iterator[None]:
    """Wrap the imports of an extra, so that a missing one says how to install it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(f'this needs {error.name}: pip install "spanwatch[{name}]"') from None

"""Open a stored model: a ZIP file with a `model.json` that states the version of its format."""

import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from spanwatch.common.errors import InputError

MANIFEST = "model.json"
_DAMAGED = (
    zipfile.BadZipFile,
    zlib.error,
    pa.ArrowException,
    LookupError,
    RuntimeError,  # encrypted, packed in an unknown way, or nested too deeply
    TypeError,
    ValueError,
    EOFError,
)


@contextmanager
def open_model(
    path: str | Path, kind: str, version: int, max_bytes: int
) -> Iterator[tuple[zipfile.ZipFile, dict[str, Any]]]:
    """The archive and its manifest. Damage that the block meets also becomes an InputError."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > max_bytes:
                raise ValueError(f"it holds more than {max_bytes:,} bytes")
            manifest = json.loads(archive.read(MANIFEST))
            if (found := manifest["version"]) != version:
                raise ValueError(f"it has format {found}, not {version}; fit it again")
            yield archive, manifest
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from None
    except _DAMAGED as error:
        raise InputError(f"{path}: cannot read it as a {kind} model: {error}") from None

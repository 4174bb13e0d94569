"""State as bytes: a NumPy .npz archive of JSON and plain arrays, never pickle."""

import io
import json
import zlib
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar
from zipfile import BadZipFile, ZipFile

import numpy as np
from pydantic import ConfigDict, TypeAdapter, with_config

from spanwatch.common.errors import InputError

VERSION = 2
State = TypeVar("State")
Arrays = dict[str, np.ndarray]
Json = dict[str, Any]

stored = with_config(ConfigDict(ser_json_inf_nan="constants"))  # marks a dataclass to be dumped


class OtherVersion(InputError):
    def __init__(self, name: str, version: int) -> None:
        super().__init__(
            f"{name}: a version {version} snapshot; this release reads up to {VERSION}"
        )
        self.version = version


def dump(state: Any) -> bytes:
    arrays: Arrays = {}
    text = _adapter(state.__class__).dump_json(state, context=arrays, by_alias=True, warnings=False)
    archive = io.BytesIO()
    np.savez(
        archive, allow_pickle=False, version=VERSION, state=np.frombuffer(text, np.uint8), **arrays
    )
    return archive.getvalue()


def load(
    kind: type[State],
    data: bytes,
    name: str,
    from_version_1: Callable[[Json, Arrays], State] | None = None,
) -> State:
    try:
        if damaged := ZipFile(io.BytesIO(data)).testzip():
            raise BadZipFile(f"{damaged} fails its checksum")
        with np.lib.npyio.NpzFile(io.BytesIO(data), allow_pickle=False) as archive:
            if (version := int(archive["version"])) == VERSION:
                return _adapter(kind).validate_json(archive["state"].tobytes(), context=archive)  # type: ignore[arg-type]
            if version == 1 and from_version_1:
                return from_version_1(json.loads(archive["state"].tobytes()), dict(archive))
    except (BadZipFile, zlib.error, EOFError, KeyError, NotImplementedError, ValueError) as error:
        raise InputError(f"{name}: not a snapshot, or a damaged one ({error})") from None
    raise OtherVersion(name, version)


def read(kind: type[State], part: Json, arrays: Arrays) -> State:
    """One part of an older snapshot, whose form has not changed."""
    return _adapter(kind).validate_json(json.dumps(part), context=arrays)  # type: ignore[arg-type]


@cache
def _adapter(kind: type[Any]) -> TypeAdapter[Any]:
    return TypeAdapter(kind)

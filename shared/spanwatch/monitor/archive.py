"""State as bytes: a NumPy .npz archive of JSON and plain arrays, never pickle."""

import io
import json
import zlib
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, TypeVar
from zipfile import BadZipFile, ZipFile

import numpy as np
from pydantic import ConfigDict, TypeAdapter, with_config

from spanwatch.common.errors import InputError

VERSION = 2
State = TypeVar("State")
Arrays = dict[str, np.ndarray]
Upgrade = Callable[[dict[str, Any], Arrays], dict[str, Any]]  # it may add arrays

stored = with_config(ConfigDict(ser_json_inf_nan="constants"))  # marks a dataclass to be dumped


class OtherVersion(InputError):
    def __init__(self, name: str, version: int) -> None:
        super().__init__(
            f"{name}: a version {version} snapshot; this release reads up to {VERSION}"
        )
        self.version = version


def dump(state: Any) -> bytes:
    arrays: Arrays = {}
    text = _adapter(state.__class__).dump_json(state, context=arrays, warnings=False)
    archive = io.BytesIO()
    np.savez(
        archive, allow_pickle=False, version=VERSION, state=np.frombuffer(text, np.uint8), **arrays
    )
    return archive.getvalue()


def load(kind: type[State], data: bytes, name: str, from_version_1: Upgrade) -> State:
    try:
        if damaged := ZipFile(io.BytesIO(data)).testzip():
            raise BadZipFile(f"{damaged} fails its checksum")
        with np.lib.npyio.NpzFile(io.BytesIO(data), allow_pickle=False) as archive:
            if (version := int(archive["version"])) in (1, VERSION):
                text: bytes | str = archive["state"].tobytes()
                arrays: Mapping[str, np.ndarray] = archive
                if version == 1:
                    arrays = dict(archive)
                    text = json.dumps(from_version_1(json.loads(text), arrays))
                return _adapter(kind).validate_json(text, context=arrays)  # type: ignore[arg-type]
    except (BadZipFile, zlib.error, EOFError, KeyError, NotImplementedError, ValueError) as error:
        raise InputError(f"{name}: not a snapshot, or a damaged one ({error})") from None
    raise OtherVersion(name, version)


@cache
def _adapter(kind: type[Any]) -> TypeAdapter[Any]:
    return TypeAdapter(kind)

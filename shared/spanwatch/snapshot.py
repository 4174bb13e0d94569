"""A monitor's whole state as bytes: a NumPy .npz archive of JSON and plain arrays, never pickle."""

import io
import zlib
from dataclasses import dataclass
from functools import cache
from typing import Self
from zipfile import BadZipFile, ZipFile

import numpy as np
from pydantic import ConfigDict, TypeAdapter, with_config

from spanwatch.context import Context
from spanwatch.errors import InputError
from spanwatch.intake.calibration import Calibration
from spanwatch.intake.joiner import Joiner
from spanwatch.operations import Operations, due
from spanwatch.pipeline import Pipeline
from spanwatch.site import Site

VERSION = 1


@with_config(ConfigDict(ser_json_inf_nan="constants"))
@dataclass
class State:
    context: Context
    calibration: Calibration
    joiner: Joiner
    pipeline: Pipeline
    operations: Operations

    @classmethod
    def new(cls, site: Site) -> Self:
        context = Context.new(site)
        return cls(
            context=context,
            calibration=Calibration.new(site),
            joiner=Joiner.new(site, context.grid),
            pipeline=Pipeline.new(context),
            operations=Operations(sorted(site.commands, key=due)),
        )


@cache
def _adapter() -> TypeAdapter[State]:
    return TypeAdapter(State)


def dump(state: State) -> bytes:
    arrays: dict[str, np.ndarray] = {}
    text = _adapter().dump_json(state, context=arrays, warnings=False)
    archive = io.BytesIO()
    np.savez(
        archive, allow_pickle=False, version=VERSION, state=np.frombuffer(text, np.uint8), **arrays
    )
    return archive.getvalue()


def load(data: bytes, name: str) -> State:
    try:
        if damaged := ZipFile(io.BytesIO(data)).testzip():
            raise BadZipFile(f"{damaged} fails its checksum")
        with np.lib.npyio.NpzFile(io.BytesIO(data), allow_pickle=False) as archive:
            if (version := int(archive["version"])) == VERSION:
                return _adapter().validate_json(archive["state"].tobytes(), context=archive)
    except (BadZipFile, zlib.error, EOFError, KeyError, NotImplementedError, ValueError) as error:
        raise InputError(f"{name}: not a snapshot, or a damaged one ({error})") from None
    raise InputError(f"{name}: a version {version} snapshot; this release reads version {VERSION}")

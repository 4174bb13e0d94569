"""Compiled loops, and the arrays that hold their state."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache, partial
from typing import Annotated, Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import register_jitable
from numpy.lib.recfunctions import repack_fields
from pydantic import Field, PlainSerializer, PlainValidator, SerializationInfo, ValidationInfo
from threadpoolctl import ThreadpoolController

Function = TypeVar("Function", bound=Callable[..., Any])
Record = Any  # one element of a structured array; inside a kernel its fields are attributes
_CACHE_LINE = 64  # bytes
_OPTIONS = {"forceinline": True, "no_cfunc_wrapper": True, "error_model": "numpy"}


def kernel(function: Function) -> Function:
    """Compile with numba on first use and keep the result on disk. x / 0 is inf, as in numpy.

    No `fastmath`: it orders sums by what was on disk already, so two processes would disagree.
    """
    compile_it = partial(numba.njit, function, nogil=True, **_OPTIONS)
    try:
        return cast(Function, compile_it(cache=True))
    except RuntimeError:
        # No folder is writable, so each process compiles for itself. A shared temporary folder
        # would not do: numba runs whatever it finds in its cache.
        return cast(Function, compile_it(cache=False))


def inner(function: Function) -> Function:
    """A part of other kernels, which Python never calls.

    It compiles sooner than a kernel: it needs no wrapper, nor a copy for each constant it is given.
    """
    return register_jitable(**_OPTIONS)(function)


@contextmanager
def on_cache_lines(array: np.ndarray) -> Iterator[np.ndarray]:
    """A copy to work on, which is written back. Wide vectors are slow across two cache lines."""
    room = np.empty(array.nbytes + _CACHE_LINE, np.uint8)
    moved = room[-room.ctypes.data % _CACHE_LINE :][: array.nbytes]
    moved[:] = original = array.view(np.uint8)  # records would be copied a field at a time
    yield moved.view(array.dtype)
    original[:] = moved


def single_threaded() -> AbstractContextManager[object]:
    """For fits: their matrices are too small to gain from threads, which would also change sums."""
    return _thread_pools().limit(limits=1)


@contextmanager
def fitting_alone() -> Iterator[None]:
    """For monitors in several threads. A fit changes the process's thread limit and warnings."""
    with _FIT, single_threaded():
        yield


_thread_pools, _FIT, _PARSE = cache(ThreadpoolController), threading.Lock(), threading.Lock()


def record(**fields: Any) -> np.dtype:
    """A structured dtype. A field is a type, or a type and a length."""
    return np.dtype(list(fields.items()), align=True)


def copied(records: np.ndarray) -> np.ndarray:
    """Several times quicker than `copy` for a row of records, which that takes field by field."""
    return np.frombuffer(bytearray(records.tobytes()), records.dtype)


def stored_as(key: str) -> Any:
    """Annotates a field that has another name in snapshots."""
    return Field(alias=key)


def _set_aside(array: np.ndarray, info: SerializationInfo) -> str:
    arrays: Any = info.context
    # Without padding, which holds stray bytes: equal states give equal snapshots.
    arrays[name := str(len(arrays))] = repack_fields(array)
    return name


def _fetch(name: str, info: ValidationInfo) -> np.ndarray:
    arrays: Any = info.context
    with _PARSE:  # NumPy reads headers with `ast`, which in Python 3.11 is not safe in threads
        array = repack_fields(arrays[name], align=True)
    # One that needs no padding comes back not marked as aligned, and kernels would compile anew.
    return array.view(repack_fields(array.dtype, align=True))


# In a snapshot's JSON an array stands as a name; the array itself is stored beside it.
Array = Annotated[np.ndarray, PlainValidator(_fetch), PlainSerializer(_set_aside)]

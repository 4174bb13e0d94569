"""A channel's results in less than half their size, bit for bit, and a column at a time.

A number's bits are taken as an integer, and stored as its difference from a good guess: the step's
value, or else the number before it. The differences' first bytes, their second bytes and so on are
each compressed as a zstd frame, since the high ones are nearly all zero and the low ones are noise.
"""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

KEPT = np.dtype(
    [("time", "<i8"), ("status", "i1"), ("value", "<f8"), ("expected", "<f8")]
    + [(name, "<f4") for name in ("half_width", "minimum", "maximum", "score", "movement")]
)
FIELDS: tuple[str, ...] = KEPT.names or ()
_NEAR_VALUE = ("expected", "minimum", "maximum")
_FROM_VALUE, _FROM_PREVIOUS = b"v", b"p"
_ZSTD = pa.Codec("zstd", 1)


def pack(records: np.ndarray) -> dict[str, bytes]:
    """Each column begins with a byte that names its guess."""
    columns = {}
    for name in FIELDS:
        bits = _bits(records[name])
        if name in _NEAR_VALUE and np.isnan(records[name]).mean() < 0.5:
            columns[name] = _FROM_VALUE + _compress(bits - _value_as(records, name))
        else:
            differences = bits.copy()
            differences[1:] -= bits[:-1]
            columns[name] = _FROM_PREVIOUS + _compress(differences)
    return columns


def unpack(columns: Mapping[str, bytes], records: np.ndarray) -> None:
    """Fill those fields of the records. `value` must come before any that is stored against it."""
    for name, data in columns.items():
        bits = _bits(records[name])
        differences = _decompress(data[1:], len(records), bits.dtype)
        if data.startswith(_FROM_VALUE):
            bits[:] = differences + _value_as(records, name)
        else:
            bits[:] = differences.cumsum(dtype=bits.dtype)


def _bits(column: np.ndarray) -> np.ndarray:
    return column.view(f"<i{column.itemsize}")


def _value_as(records: np.ndarray, name: str) -> np.ndarray:
    with np.errstate(all="ignore"):
        guess = records["value"].astype(KEPT[name])
    guess[np.isnan(guess)] = np.nan  # processors differ in which NaN a conversion gives
    return _bits(guess)


def _compress(numbers: np.ndarray) -> bytes:
    if not numbers.any():
        return b""
    zigzag = (numbers << 1) ^ (numbers >> (8 * numbers.itemsize - 1))  # 0, -1, 1 become 0, 1, 2
    planes = zigzag.view(np.uint8).reshape(len(numbers), -1).T
    return b"".join(_ZSTD.compress(plane.tobytes(), asbytes=True) for plane in planes)


def _decompress(data: bytes, count: int, kind: np.dtype) -> np.ndarray:
    if not data:
        return np.zeros(count, kind)
    size = kind.itemsize
    planes = np.frombuffer(_ZSTD.decompress(data, count * size, asbytes=True), np.uint8)
    joined = np.empty((count, size), np.uint8)
    for place, plane in enumerate(planes.reshape(size, count)):
        joined[:, place] = plane
    zigzag = joined.view(f"<u{size}").ravel()
    numbers: np.ndarray = (zigzag >> 1) ^ -(zigzag & 1)
    return numbers.view(kind)

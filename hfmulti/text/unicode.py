"""Tables indexed by code point, derived from `regex`, and UTF-8 for kernels."""

from functools import cache, lru_cache
from importlib import import_module

import numpy as np
import regex
from numpy.typing import NDArray

from hfmulti.arrays import Mask
from hfmulti.jit import inline

CODE_POINTS = 0x110000
Bytes = NDArray[np.uint8]


@cache
def every_character() -> str:
    return np.arange(CODE_POINTS, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")


@lru_cache(32)
def members(character_set: str) -> Mask:
    """Which code points match a set written in `regex`'s syntax."""
    mask = np.zeros(CODE_POINTS, np.bool_)
    for run in regex.finditer(f"{character_set}++", every_character(), regex.V1):
        mask[run.start() : run.end()] = True
    return mask


def characters(character_set: str) -> list[str]:
    return [chr(point) for point in np.flatnonzero(members(character_set)).tolist()]


def scripts() -> NDArray[np.uint16]:
    """A number for each code point's script."""
    names = import_module("regex._regex").get_properties()["SCRIPT"][1]  # `regex` lists them nowhere public
    one_name_each = {number: name for name, number in names.items()}.values()
    table = np.zeros(CODE_POINTS, np.uint16)
    for run in regex.finditer("|".join(rf"(\p{{Script={name}}}++)" for name in one_name_each), every_character()):
        table[run.start() : run.end()] = run.lastindex
    return table


@inline
def decode(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """The code point at `at`, and where the next begins. Broken UTF-8 gives some valid code point, never a crash."""
    point, size = byte(data, at), 1
    if point >= 0xC0:
        if point < 0xE0:
            if at + 2 <= end:
                point, size = (point & 0x1F) << 6 | byte(data, at + 1) & 0x3F, 2
        elif point < 0xF0:
            if at + 3 <= end:
                point, size = (point & 0xF) << 12 | (byte(data, at + 1) & 0x3F) << 6 | byte(data, at + 2) & 0x3F, 3
        elif at + 4 <= end:
            high = (point & 0x7) << 18 | (byte(data, at + 1) & 0x3F) << 12
            point, size = min(high | (byte(data, at + 2) & 0x3F) << 6 | byte(data, at + 3) & 0x3F, CODE_POINTS - 1), 4
    return point, at + size


@inline
def byte(data: Bytes, at: int) -> int:
    """An unsigned index spares numba's test for a negative one."""
    return np.int64(data[np.uint64(at)])  # type: ignore[return-value]


@inline
def encode(point: int, out: Bytes, at: int) -> int:
    """Write a code point at `at`, and return where it ends."""
    if point < 0x80:
        out[at] = point
        return at + 1
    more = 1 if point < 0x800 else 2 if point < 0x10000 else 3
    out[at] = (0xF80 >> more) & 0xF0 | point >> 6 * more
    for index in range(1, more + 1):
        out[at + index] = 0x80 | (point >> 6 * (more - index)) & 0x3F
    return at + more + 1

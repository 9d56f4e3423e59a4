"""The kinds of argument that operations take: choices, files, vocabularies and number types."""

import base64
import zlib
from collections.abc import Mapping
from enum import StrEnum
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Protocol, runtime_checkable

import msgspec
import numpy as np
import pyarrow as pa

from hfmulti.errors import did_you_mean

Count = Annotated[int, msgspec.Meta(ge=0, le=2**32 - 1)]
Positive = Annotated[int, msgspec.Meta(ge=1, le=2**31 - 1)]

INLINE = "zlib_base64"  # the one key of a file's content as JSON holds it
NUMBER_TYPES = (
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
    "float16",
    "float32",
    "float64",
)


class Choice(StrEnum):
    """Given as a member or by its name."""

    @staticmethod
    def _generate_next_value_(name: str, start: int, count: int, last_values: list[str]) -> str:
        return name

    def __repr__(self) -> str:
        return repr(self.value)


@runtime_checkable
class Vocabulary(Protocol):
    """`hfmulti.Vocab` is one."""

    def word_ids(self) -> dict[str, int]: ...


def content(file: Any) -> bytes:
    """What a file argument holds: it is a path, bytes, or the result of `inlined`."""
    if isinstance(file, str | PathLike):
        return Path(file).expanduser().read_bytes()
    if isinstance(file, Mapping) and list(file) == [INLINE]:
        try:
            return zlib.decompress(base64.b64decode(file[INLINE]))
        except zlib.error as error:
            raise ValueError(error) from None
    if not isinstance(file, bytes):
        raise ValueError("expected a path")
    return file


def inlined(data: bytes) -> dict[str, str]:
    return {INLINE: base64.b64encode(zlib.compress(data)).decode()}


def lines(data: bytes) -> list[str]:
    """Only LF, CRLF and CR end a line: words may hold the other characters that `str.splitlines` cuts at."""
    return [line.decode("utf-8-sig" if number == 0 else "utf-8") for number, line in enumerate(data.splitlines())]


def word_ids(vocab: Any) -> dict[str, int]:
    """A `Vocab`, a mapping, a list of words or a file of them, as a mapping in one fixed order."""
    if isinstance(vocab, Vocabulary):
        vocab = vocab.word_ids()
    elif isinstance(vocab, str | PathLike):
        vocab = [line.strip(" \t") for line in lines(content(vocab).rstrip())]
        if not vocab:
            raise ValueError("the file has no words")
    if isinstance(vocab, list | tuple):
        words = msgspec.convert(vocab, list[str])
        vocab = {word: index for index, word in enumerate(words)}
        if len(vocab) < len(words):
            raise ValueError(f"{next(w for i, w in enumerate(words) if vocab[w] != i)!r} is listed twice")
    return dict(sorted(msgspec.convert(vocab, dict[str, Count]).items()))


def number_type(kind: Any) -> str:
    """The name of a number type given by name, or as NumPy's or Arrow's."""
    if isinstance(kind, pa.DataType):
        kind = {pa.from_numpy_dtype(np.dtype(name)): name for name in NUMBER_TYPES}.get(kind, kind)
    name = np.dtype(kind).name if isinstance(kind, type | np.dtype) else str(kind).lower()
    if name not in NUMBER_TYPES:
        raise ValueError(f"not a number type. {did_you_mean(name, NUMBER_TYPES)}")
    return name

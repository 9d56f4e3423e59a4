"""Read Jieba's dictionaries and its hidden Markov model, in cppjieba's formats or from the `jieba` package."""

import ast
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import regex
from numpy.typing import NDArray

from hfmulti.errors import HfmultiError
from hfmulti.text.arguments import lines
from hfmulti.text.loops import CODE_POINTS

STATES = "BEMS"  # a character begins, ends or is in the middle of a word, or is a single one
IMPOSSIBLE = -3.14e100  # the model's log of zero
USER_ENTRY = regex.compile(r"(.+?)(?:\s+([0-9]+)(?:\s+\p{L}+)?|\s+[a-z]+)?")
STRAY_NUMBER = regex.compile(r"\s\d*[-+.,]\d|\D[,;]\d")  # a frequency with a sign or decimals, or after a comma

Floats = NDArray[np.float64]


class Dictionary(NamedTuple):
    words: pa.Array
    frequencies: Floats


class Model(NamedTuple):
    """Log probabilities, by state."""

    start: Floats
    moves: Floats
    emissions: Floats  # row 0 is for characters that the model lacks
    characters: NDArray[np.int32]  # each code point's row of `emissions`


@lru_cache(4)
def dictionary(data: bytes | None) -> Dictionary:
    """Lines of `word frequency [tag]`; by default the `jieba` package's."""
    words, frequencies = [], []
    for number, line in enumerate(lines(packaged("dict.txt") if data is None else data), 1):
        if fields := line.split():
            if len(fields) not in (2, 3) or not fields[1].isdecimal() or not int(fields[1]):
                raise ValueError(f"line {number} is {line!r}, not a word, a frequency above 0 and perhaps a tag")
            words.append(fields[0])
            frequencies.append(float(fields[1]))
    if not words:
        raise ValueError("it has no words")
    return Dictionary(pa.array(words, pa.string()), np.array(frequencies))


def user_words(data: bytes) -> dict[str, int]:
    """Lines of `word [frequency] [tag]`, where the word may hold spaces. No frequency is 0."""
    words = {}
    for number, line in enumerate(lines(data), 1):
        if entry := USER_ENTRY.fullmatch(line.strip()):
            if STRAY_NUMBER.search(entry[1]):
                raise ValueError(f"line {number} is {line!r}: a frequency is a whole number, after a space or a tab")
            words[entry[1]] = int(entry[2] or 0)
    return words


@lru_cache(4)
def model(data: bytes | None) -> Model:
    start, moves, emitted = packaged_model() if data is None else _written_model(data)
    known = sorted({character for state in emitted for character in state})
    emissions = [[state.get(character, IMPOSSIBLE) for state in emitted] for character in ["", *known]]
    characters = np.zeros(CODE_POINTS, np.int32)
    characters[[ord(character) for character in known]] = np.arange(1, len(known) + 1)
    return Model(np.array(start), np.array(moves), np.array(emissions), characters)


def _written_model(data: bytes) -> tuple[list[float], list[list[float]], list[dict[str, float]]]:
    rows = [line for line in map(str.strip, lines(data)) if line and not line.startswith("#")]
    if len(rows) != 9 or any(len(row.split()) != len(STATES) for row in rows[:5]):
        raise ValueError("expected 5 lines of 4 log probabilities, then 4 lines of character:probability pairs")
    start, *moves = ([float(number) for number in row.split()] for row in rows[:5])
    emitted = [{c: float(number) for c, number in regex.findall(r"(.):([^,]+),?", row)} for row in rows[5:]]
    return start, moves, emitted


def packaged_model() -> tuple[list[float], list[list[float]], list[dict[str, float]]]:
    def table(name: str) -> Any:
        return ast.literal_eval(packaged(f"finalseg/prob_{name}.py").decode().partition("P=")[2])

    start, moves, emitted = table("start"), table("trans"), table("emit")
    matrix = [[moves[before].get(after, IMPOSSIBLE) for after in STATES] for before in STATES]
    return [start[state] for state in STATES], matrix, [emitted[state] for state in STATES]


def packaged(name: str) -> bytes:
    """A data file of the `jieba` package, which is never imported."""
    if (package := find_spec("jieba")) is None or package.origin is None:
        raise HfmultiError("the default dictionaries need `pip install 'hfmulti[jieba]'`")
    return (Path(package.origin).parent / name).read_bytes()

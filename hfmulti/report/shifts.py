"""Finding shifted lines: a translation is about as long as its source, and its neighbour is not."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

WINDOW = 50  # rows; chance gives so many a correlation of about 0.15 either way
_NONE, _LOW, _CLEAR = 0.2, 0.35, 0.5  # correlations: of a shifted stretch, a doubtful window, and a sound one
_VARIED = 0.2  # the spread of log lengths below which, as in a file sorted by length, no correlation is to be expected
_FARTHEST = 20  # offset that is tried
_TRIED_ON = 2000  # rows of a stretch


@dataclass(frozen=True)
class Stretch:
    start: int
    stop: int
    offset: int | None  # how many rows further down the second side's translations stand, if that shows


def shifted_stretches(first: Floats, second: Floats) -> list[Stretch]:
    """Given the logarithm of each row's length on both sides."""
    a, b = _windows(first), _windows(second)
    own = _correlations(a, b)
    # In documents, neighbours are somewhat alike in length, so a small shift lowers the correlation without ending it.
    nearby = np.max([_correlations(a, _windows(np.roll(second, step))) for step in (-2, -1, 1, 2)], axis=0)
    doubtful = (own < _LOW) | (nearby > own + _LOW)
    doubtful[1:-1] |= doubtful[:-2] & doubtful[2:] & (own[1:-1] < _CLEAR)
    found = []
    for begin, end in np.flatnonzero(np.diff(doubtful, prepend=False, append=False)).reshape(-1, 2).tolist():
        if end - begin > 1:
            start, stop = begin * WINDOW, len(first) if end == len(own) else end * WINDOW
            correlation = float(own[begin:end].mean())
            offset = _offset(first[start:stop][:_TRIED_ON], second[start:stop][:_TRIED_ON], correlation)
            varied = min(side[begin:end].std(axis=1).mean() for side in (a, b)) > _VARIED
            if offset or (varied and correlation < _NONE):
                found.append(Stretch(start, stop, offset))
    return found


def _offset(first: Floats, second: Floats, correlation: float) -> int | None:
    steps = range(-_FARTHEST, _FARTHEST + 1)
    scores = np.array([_correlations(_windows(first), _windows(np.roll(second, -step))).mean() for step in steps])
    beyond_chance = max(_NONE, 5 / len(first) ** 0.5)
    return steps[scores.argmax()] if scores.max() > max(correlation, 0) + beyond_chance else None


def _windows(values: Floats) -> Floats:
    """A line for each whole window, less its mean."""
    lines = values[: len(values) // WINDOW * WINDOW].reshape(-1, WINDOW)
    centred: Floats = lines - lines.mean(axis=1, keepdims=True)
    return centred


def _correlations(a: Floats, b: Floats) -> Floats:
    ab, aa, bb = (np.einsum("ij,ij->i", x, y) for x, y in ((a, b), (a, a), (b, b)))
    correlations: Floats = ab / (np.sqrt(aa * bb) + 1e-6)  # lengths that never vary give 0
    return correlations

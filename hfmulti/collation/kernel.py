"""The one loop that writes ids into padded tensors."""

import numpy as np

from hfmulti.jit import kernel
from hfmulti.rows.selection import INPUT, LENGTH, SOURCE, Ints, Selection, item_at


@kernel
def pad_side(
    selection: Selection,
    span: int,
    tags: Ints,
    counts: Ints,
    starts: Ints,
    multiple: int,
    left: bool,
    filler: int,
    companion_filler: int,
) -> tuple[Ints, Ints]:
    """One side's tensor and its companion: for INPUT the attention mask, for LABEL the decoder's input."""
    before = 0 if span == INPUT else 2
    after, width = before + 1, 1
    for row in range(len(selection)):
        source = selection[row, SOURCE]
        width = max(width, counts[source, before] + selection[row, span + LENGTH] + counts[source, after])
    width = (width + multiple - 1) // multiple * multiple
    ids = np.empty((len(selection), width), np.int64)
    companion = np.empty((len(selection), width), np.int64)
    for row in range(len(selection)):
        source, handle, length = selection[row, SOURCE], selection[row, span], selection[row, span + LENGTH]
        size = counts[source, before] + length + counts[source, after]
        first = width - size if left else 0
        at = first
        for index in range(counts[source, before]):
            ids[row, at + index] = tags[source, before, index]
        at += counts[source, before]
        for index in range(length):
            ids[row, at + index] = item_at(handle, index)
        at += length
        for index in range(counts[source, after]):
            ids[row, at + index] = tags[source, after, index]
        if span == INPUT:
            for column in range(first, first + size):
                companion[row, column] = 1
        elif size:
            companion[row, first] = starts[source]
            for column in range(first + 1, first + size):
                companion[row, column] = ids[row, column - 1]
        for column in range(0 if left else size, first if left else width):
            ids[row, column], companion[row, column] = filler, companion_filler
    return ids, companion

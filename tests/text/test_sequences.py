import itertools

import pyarrow as pa
import pytest

from hfmulti import HfmultiError, text

ROWS = [["é", "", "bc", "d", "中"][:length] for length in range(6)]


@pytest.mark.parametrize(("left", "right", "separator"), [(0, 0, " "), (1, 0, ""), (5, 2, "—")])
def test_ngrams_agree_with_their_definition(left, right, separator):
    def grams(row, n):
        padded = ["<"] * min(left, n - 1) + row + [">"] * min(right, n - 1)
        return [separator.join(padded[at : at + n]) for at in range(len(padded) - n + 1)] or [""]

    expected = [[gram for n in (4, 1, 2) for gram in grams(row, n)] if row else [] for row in ROWS]
    assert text.Ngram([4, 1, 2], ("<", left), (">", right), separator)(ROWS) == expected


def test_a_null_token_has_no_ngrams():
    with pytest.raises(HfmultiError, match="row 1: a token is null"):
        text.Ngram(2)([["a"], [None, "b"]])


@pytest.mark.parametrize("width", [1, 3, 2**31 - 1])
def test_windows_agree_with_slices(width):
    expected = [[row[at : at + width] for at in range(len(row) - width + 1)] for row in ROWS]
    assert text.SlidingWindow(width)(ROWS) == expected


@pytest.mark.parametrize("most", range(9))
def test_truncation_agrees_with_removing_one_item_at_a_time(most):
    pairs = [(list(first), list(range(length))) for first, length in itertools.product(ROWS, range(6))]
    trimmed = text.TruncateSequencePair(most)(*zip(*pairs, strict=True))
    for first, second in pairs:
        while len(first) + len(second) > most:
            (first if len(first) > len(second) else second).pop()
    assert list(zip(*trimmed, strict=True)) == pairs


def test_truncation_takes_rows_and_columns_of_any_shape():
    truncate, column = text.TruncateSequencePair(3), pa.array([[9], [1, 2, 3], None, [4, 5]])
    assert truncate([1, 2, 3], ["a", "b"]) == ([1, 2], ["a"])
    first, second = truncate(column[1:], pa.chunked_array([column[:1], column[1:3]]))
    assert (first.to_pylist(), second.to_pylist()) == ([[1, 2], None, [4, 5]], [[9], [1, 2, 3], None])
    assert [len(side) for side in truncate(column[:0], column[:0])] == [0, 0]
    with pytest.raises(HfmultiError, match="4 and 3 rows"):
        truncate(column, column[1:])

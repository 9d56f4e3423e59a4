import numpy as np
import pyarrow as pa
import pytest

from hfmulti import HfmultiError, text


@pytest.mark.parametrize("kind", ["int32", "float32"])
@pytest.mark.parametrize("written", ["12abc", "1,000", "1_000", "1 2", "１", "9" * 5000], ids=lambda text: text[:5])
def test_trailing_text_and_overflow_are_errors(written, kind):
    with pytest.raises(HfmultiError, match="row 1"):
        text.ToNumber(kind)(["1", written])


@pytest.mark.parametrize("written", ["0xFFFFFFFF", "1e3"])
def test_an_integer_is_written_in_plain_digits(written):
    with pytest.raises(HfmultiError, match="not a number of type int32"):
        text.ToNumber("int32")(written)


def test_zero_is_not_mistaken_for_underflow():
    assert text.ToNumber("float32")(["0", "0.00e-51", "-0.0"]) == [0, 0, 0]
    with pytest.raises(HfmultiError, match=r"row 1: .* too near zero"):
        text.ToNumber("float32")(["0", "0.1e-50"])


@pytest.mark.parametrize("kind", ["uint16", np.uint16, np.dtype("uint16"), pa.uint16()])
def test_a_type_is_named_in_any_usual_way(kind):
    assert text.ToNumber(kind)(pa.array(["7"])).equals(pa.array([7], pa.uint16()))


@pytest.mark.parametrize(
    ("kind", "number"), [("int8", 128), ("uint16", 70_001), ("float16", 2049), ("float16", 70_001)]
)
def test_an_id_that_does_not_fit_is_an_error(kind, number):
    with pytest.raises(HfmultiError, match=f"row 1: 'b' has an id that does not fit {kind}"):
        text.Lookup({"a": 1, "b": number}, data_type=kind)([["a", "a"], ["b"]])


def test_lookup_finds_whole_words_only():
    assert text.Lookup(["?", "abc", "", "é"], "?")(["ab", "abc", "abcd", "", "é", None]) == [0, 1, 0, 2, 3, None]

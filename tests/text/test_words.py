import gzip

import pytest
import regex

from hfmulti import text


@pytest.fixture(scope="module")
def sentences(shared):
    files = sorted((shared / "corpora/mix").glob("valid.en-*.gz"))
    return [line.decode() for file in files for line in gzip.decompress(file.read_bytes()).splitlines()[:40]]


def test_whitespace_is_the_unicode_property(sentences):
    assert text.WhitespaceTokenizer()(sentences) == [regex.findall(r"\P{White_Space}+", row) for row in sentences]


@pytest.mark.parametrize(
    "tokenizer",
    [text.UnicodeCharTokenizer(True), text.UnicodeScriptTokenizer(True, True), text.RegexTokenizer(r"\b", "", True)],
    ids=repr,
)
def test_offsets_are_byte_ranges_and_nothing_is_lost(tokenizer, sentences):
    for row, result in zip(sentences, tokenizer(sentences), strict=True):
        cut = [
            row.encode()[start:limit].decode() for start, limit in zip(result["starts"], result["limits"], strict=True)
        ]
        assert cut == result["tokens"]
        assert "".join(cut) == row


def test_a_row_with_no_tokens_gives_an_empty_list():
    assert text.BasicTokenizer()(["", " \u200b"]) == [[], []]
    assert text.WhitespaceTokenizer(with_offsets=True)(" ") == {"tokens": [], "starts": [], "limits": []}


def test_special_tokens_survive_lower_case_and_each_other_but_do_not_span_rows():
    assert text.BasicTokenizer(lower_case=True)(["[CLS][SEP][[PAD]É[UNUSED7]", "[CL", "S]"]) == [
        ["[CLS]", "[SEP]", "[", "[PAD]", "e", "[unused7]"],
        ["[", "cl"],
        ["s", "]"],
    ]

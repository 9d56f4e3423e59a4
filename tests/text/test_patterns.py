import random

import pytest

from hfmulti import HfmultiError, text
from hfmulti.text.patterns import pattern_of


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        (r"(?i)ss", "<ß> <SS> <ſs> s"),
        (r"(?i)ß", "<ß> <SS> s"),
        (r"(?i)i", "<i> <I> İ ı"),
        (r"(?i)ss+", "<sSs> ß"),
        (r"(?i)[^k]", "kK\u212a<a>"),
        (r"a(?i)b|c", "<aB> AB <C>"),
        (r"(?:(?i)a)b", "<Ab> AB"),
        (r"(?x) a \  b  # comment", "<a b> ab"),
        (r"[[:punct:]]", "<!>+$<¿>"),
        (r"[:digit:]", "<1><٣>d"),
        (r"[\w--\d]+", "<ab>1<c>"),
        (r"[]a-c-]+", "<]b->d"),
        (r"\p{IDC}+", "<a1> ⿰"),
        (r"\s", "\x1c<\x85>"),
        (r"\h", "<\t><\xa0>\n"),
        (r"\R", "<\r\n><\u2028>"),
        (r"(?s)a.", "<a\r\n>"),
        (r"a\Z", "a <a>\r\n"),
        (r"a\z", "a\n"),
        (r"(?m)^", "<>a\r\n<>b\n"),
        (r"\b", "<>a\xadb<> \u0301"),
        (r"|a", "<>a<>"),
        (r"\0141\x62\N{DIGIT ONE}\cI", "<ab1\t>"),
        (r"(?<x>.)\k<x>", "a<bb>"),
    ],
)
def test_patterns_mean_what_they_mean_to_icu(pattern, expected):
    assert text.RegexReplace(pattern, "<$0>")(expected.replace("<", "").replace(">", "")) == expected


@pytest.mark.parametrize(
    "pattern",
    [r"\Ga", r"(?w)\b", r"(?i)(a)\1", r"(a)\12", r"(?:a|)++", r"[\p{L}-[a]]", r"(?i)[\w--a]", r"(?x)[a b]", r"a{,2}",
     r"(?P<x>a)", r"(*FAIL)", r"\uD83D\uDE00", r"\p{Age=6.0}", r"\m", "a)", "[a", "*a", "[z-a]", "(?i)" + "s" * 60],
)  # fmt: skip
def test_syntax_that_could_give_another_answer_is_refused(pattern):
    with pytest.raises(HfmultiError, match="bad pattern=") as refusal:
        text.RegexReplace(pattern, "")
    assert isinstance(refusal.value.__cause__, text.UnsupportedSyntax)


@pytest.mark.parametrize("pattern", [r"\s+", r"\p{P}", r"\s+|\p{P}|a+", ".", "[aA]+|é", r"\W+"])
def test_the_splitter_agrees_with_the_regex_library(pattern):
    draw = random.Random(1)
    rows = ["".join(draw.choices("aAbé中😀 \n,。", k=draw.randrange(7))) for _ in range(500)]
    grouped = f"(?:{pattern})"
    assert pattern_of(pattern).classes is not None and pattern_of(grouped).classes is None
    for make in (
        lambda pattern: text.RegexReplace(pattern, ""),
        lambda pattern: text.RegexReplace(pattern, r"é$0\\$01", replace_all=False),
        lambda pattern: text.RegexTokenizer(pattern, "[a,]", with_offsets=True),
    ):
        assert make(pattern)(rows) == make(grouped)(rows)


def test_sets_that_overlap_keep_their_order():
    assert text.RegexReplace(r"a|\w+", "<$0>")("aba") == "<a><ba>"


def test_a_bad_replacement_warns_at_once_and_fails_at_the_first_match():
    with pytest.warns(UserWarning, match="no group 2"):
        replace = text.RegexReplace("(l)", "$2")
    with pytest.raises(HfmultiError, match=r"row 1: bad replace='\$2'"):
        replace(["a", "l"])

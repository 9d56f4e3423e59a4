import random
import unicodedata

import pytest

from hfmulti import text

CHARACTERS = [chr(point) for point in range(0x20000) if unicodedata.category(chr(point)) not in ("Cn", "Cs", "Co")]
MARKS = [character for character in CHARACTERS if unicodedata.combining(character)]
COMPOSITE = [character for character in CHARACTERS if unicodedata.decomposition(character)]


@pytest.mark.parametrize("form", ["NFC", "NFKC", "NFD", "NFKD"])
def test_normal_forms_agree_with_the_standard_library(form):
    draw = random.Random(1)
    pools = [MARKS, MARKS[:60], COMPOSITE, "aeoαω 가각\u1100\u1161\u11a8\u09c7\u09be"]
    rows = ["".join(draw.choice(draw.choice(pools)) for _ in range(draw.randrange(8))) for _ in range(20_000)]
    rows += CHARACTERS + [unicodedata.normalize("NFD", character) for character in CHARACTERS]
    assert text.NormalizeUTF8(form)(rows) == [unicodedata.normalize(form, row) for row in rows]


def test_a_pile_of_marks_is_sorted():
    assert text.NormalizeUTF8("NFD")("a" + "\u0301\u0323" * 300_000) == "a" + "\u0323" * 300_000 + "\u0301" * 300_000


def test_the_character_that_grows_most_has_room():
    assert text.NormalizeUTF8()("ﷺ" * 1000) == unicodedata.normalize("NFKC", "ﷺ") * 1000


def test_case_folding_is_more_than_lower_case():
    assert text.CaseFold()("Straße ΟΔΟΣ ς Ａ™ İ so\xadft E\u200d\u0301") == "strasse οδοσ σ atm i\u0307 soft é"

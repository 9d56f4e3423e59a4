"""Language codes, and pairs of them, as people write them in names and headers."""

import re
from collections.abc import Iterable

from hfmulti.errors import HfmultiError

# Any code of the right shape can be a language. These are the ones trusted with no other evidence.
_COMMON = """
af afr afrikaans, ak aka akan, am amh amharic, ar ara arabic, as asm assamese, ay aym aymara, az aze azerbaijani,
ba bashkir, be bel belarusian, bg bul bulgarian, bm bam bambara, bn ben bengali, bo bod tibetan, br bre breton,
bs bos bosnian, ca cat catalan, cs ces cze czech, cy cym welsh, da dan danish, de deu ger german deutsch,
dv div dhivehi, dz dzo dzongkha, ee ewe, el ell gre greek, en eng english englisch, eo epo esperanto,
es spa spanish español, et est estonian, eu eus basque, fa fas pes persian farsi, ff ful fula, fi fin finnish,
fj fij fijian, fo fao faroese, fr fra fre french français, fy fry frisian, ga gle irish, gd gla gaelic,
gl glg galician, gn grn guarani, gu guj gujarati, ha hau hausa, he heb hebrew, hi hin hindi, hr hrv croatian,
ht hat haitian, hu hun hungarian, hy hye armenian, id ind indonesian, ig ibo igbo, is isl icelandic,
it ita italian italiano, iu iku inuktitut, ja jpn japanese, jv jav javanese, ka kat georgian, kk kaz kazakh,
km khm khmer, kn kan kannada, ko kor korean, ku kur kurdish, ky kir kyrgyz, la lat latin, lb ltz luxembourgish,
lg lug luganda, ln lin lingala, lo lao, lt lit lithuanian, lv lav latvian, mg mlg malagasy, mi mri maori,
mk mkd macedonian, ml mal malayalam, mn mon mongolian, mr mar marathi, ms msa malay, mt mlt maltese, my mya burmese,
nb nob bokmål, ne nep nepali, nl nld dut dutch, nn nno nynorsk, no nor norwegian, ny nya chichewa, oc oci occitan,
om orm oromo, or ori odia, pa pan punjabi, pl pol polish, ps pus pashto, pt por portuguese português, qu que quechua,
rn kirundi, ro ron romanian, ru rus russian, rw kin kinyarwanda, sa san sanskrit, sd snd sindhi, si sin sinhala,
sk slk slovak, sl slv slovenian, sm smo samoan, sn sna shona, so som somali, sq sqi albanian, sr srp serbian,
ss ssw swati, st sot sesotho, su sun sundanese, sv swe swedish, sw swa swh swahili, ta tam tamil, te tel telugu,
tg tgk tajik, th tha thai, ti tir tigrinya, tk tuk turkmen, tl tgl tagalog, tn tsn tswana, tr tur turkish,
ts tso tsonga, tt tat tatar, tw twi, ug uig uyghur, uk ukr ukrainian, ur urd urdu, uz uzb uzbek, ve ven venda,
vi vie vietnamese, wo wol wolof, xh xho xhosa, yi yid yiddish, yo yor yoruba, zh zho chi cmn chinese, zu zul zulu,
arb, ast, ceb, ckb, fil, hsb, kab, yue
"""
_SHORT = {word: row.split()[0] for row in _COMMON.split(",") for word in row.split()}
# File types, and the words that mark a stage or a side.
_NOT_CODES = frozenset(
    """all alt aux bak bat bib bin bpe cfg cpp css csv dat db dep dev doc dom err exe gif gz htm hyp ids idx ini jar
    jpg js key lc lem len lid log lst map md ner new npy npz num ods old org out pdf pe php pid pkl png pos
    ppt pth py pyc rar raw rb ref rs rst rtf sav seg sgm sh sp spm sql src srl srt svg swp tab tag tar tc tex tgt tgz
    tmp tmx tok trg tst tsv txt uid url val voc wav xlf xls xml yml zip""".split()  # noqa: SIM905
)
_CODE = re.compile(r"([A-Za-z]{2,3})((?:[-_](?:[A-Za-z]{4}|[A-Za-z]{2}|\d{3})){0,2})")
_SCRIPTS = "latn cyrl arab hans hant deva"  # also taken in lower case, where other four letters are a word
_VARIETIES = ("pt-br", "pt-pt", "zh-tw", "fr-ca", "fr-fr", "es-es", "de-de")  # not Breton, Twi or Catalan
_LABEL = "(?:source|src|target|tgt|trg|original|translation|text|sentence|sent)"
_LABELLED = re.compile(rf"(?i){_LABEL}[ _(\[]+([\w-]+)[)\]]?|([\w-]+)[ _]{_LABEL}")
_REGULAR = re.compile(r"[a-z]{2,3}([-_][A-Z][a-z]{3})?([-_]([A-Z]{2}|\d{3}))?")


def is_code(word: str) -> bool:
    """Whether a word has the shape of a code: `de`, `quy`, `zh-Hans`, `pt-BR`, `eng_Latn`, `en_XX`."""
    if not (match := _CODE.fullmatch(word)) or word.lower() in _NOT_CODES or match[1].lower() in ("src", "dev"):
        return False
    return all(len(tag) < 4 or tag.istitle() or tag.lower() in _SCRIPTS for tag in re.split("[-_]", match[2]))


def is_common(word: str) -> bool:
    """Whether a word is a code beyond reasonable doubt."""
    primary = _primary(word)
    return is_code(word) and (primary in _SHORT or (primary != word and bool(_REGULAR.fullmatch(word))))


def canonical(code: str) -> str:
    """The usual capitals: `En-uS` gives `en-US`."""
    first, *rest = re.split(r"(?=[-_])", code)
    cased = (tag.title() if len(tag) == 5 else tag.upper() if len(tag) == 3 else tag.lower() for tag in rest)
    return first.lower() + "".join(cased)


def spelled(code: str) -> str:
    """A code as the user wrote it, unless it was in capitals for show."""
    return code if code[:2].islower() else canonical(code)


def language_of(heading: str) -> str | None:
    """The language that a column's heading names: `DE`, `German`, `text_de`, `Target (DE)`, `English (US)`."""
    word = re.sub(r"(?i)^(text|sentence)[ _.-]|[ _.-](text|sentence)$", "", heading.strip())
    if is_code(word):
        return spelled(word)
    if (labelled := _LABELLED.fullmatch(word)) and (word := labelled[1] or labelled[2]).lower() not in ("id", "no"):
        return spelled(word) if is_common(word) else _SHORT.get(word.lower())
    return None if labelled else _SHORT.get(re.sub(r" ?\(.*\)$", "", word).lower())


def best_match(wanted: str, codes: Iterable[str]) -> list[str]:
    """Those of `codes` that are `wanted` in any case, or failing that, another way to write it or a variety of it."""
    codes = list(codes)
    same = [code for code in codes if _folded(code) == _folded(wanted)]
    # pt stands for pt-BR and the other way round, but pt-PT does not.
    return same or [
        code
        for code in codes
        if _SHORT.get(_primary(code), _primary(code)) == _SHORT.get(_primary(wanted), _primary(wanted))
        and (code.isalpha() or wanted.isalpha())
    ]


def readings(name: str) -> list[tuple[str, str]]:
    """The ways to read a name as two codes. `pt-BR` has none, and `en-pt-br` two."""
    if _REGULAR.fullmatch(name) or _folded(name) in _VARIETIES:
        return []
    cuts = [(name[:at], name[at + 1 :]) for at, letter in enumerate(name) if letter in "-_"]
    found = [pair for pair in cuts if all(map(is_code, pair))]
    found = [pair for pair in found if all(map(_REGULAR.fullmatch, pair))] or found
    found = [pair for pair in found if name[len(pair[0])] == "-"] or found
    found = [pair for pair in found if all(map(is_common, pair))] or found
    return [(spelled(source), spelled(target)) for source, target in found]


def parse_pair(name: str | None, where: object) -> tuple[str, str]:
    """The two codes in a name such as `en-pt-BR`. `where` starts the message if there are not exactly two."""
    found = readings(name or "")
    if len(found) == 1:
        return found[0]
    ways = " or ".join(f"[{source}, {target}]" for source, target in found)
    problem = f"has two readings, {ways}" if found else "is not a pair of language codes, such as en-de"
    raise HfmultiError(f"{where}: {name!r} {problem}. Give the codes apart in a recipe, as `languages: [A, B]`.")


def _primary(code: str) -> str:
    return re.split("[-_]", code)[0].lower()


def _folded(code: str) -> str:
    return code.lower().replace("_", "-")

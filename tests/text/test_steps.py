import json
import pickle
import shutil

import pyarrow as pa
import pytest

import hfmulti
from hfmulti import HfmultiError, text

SPEC = {"*": [{"NormalizeUTF8": {"normalize_form": "NFKC"}}], "zh": ["JiebaTokenizer"]}


def test_common_steps_come_first_then_the_languages_own():
    steps, rows = pickle.loads(pickle.dumps(text.Steps(SPEC))), pa.array(["我们来到北京  ＡＢ１", None, ""])
    assert steps(rows, "zh").to_pylist() == ["我们 来到 北京 AB1", None, ""]
    assert steps(rows, "ja").to_pylist() == ["我们来到北京  AB1", None, ""]


def test_tokens_pass_from_step_to_step():
    wordpiece = text.WordpieceTokenizer(["a", "##b", "!"])
    steps = text.Steps({"*": ["WhitespaceTokenizer", "CaseFold", "BasicTokenizer", wordpiece]})
    assert steps("AB!  a") == "a ##b ! a"


def test_wordpiece_cuts_the_words_of_a_sentence_that_no_step_has_split():
    steps = text.Steps({"*": ["CaseFold", text.WordpieceTokenizer(["a", "##b"])]})
    assert steps(["AB a c", "", None]) == ["a ##b a [UNK]", "", None]


def test_the_spec_outlives_the_files_that_it_named(tmp_path, shared):
    folder = shutil.copytree(shared / "reference/mindspore/assets", tmp_path / "assets")
    jieba = {"hmm_path": "jieba_hmm_small.txt", "mp_path": "jieba_dict_small.txt", "user_dict": {"来到了": 9999}}
    written = {
        "zh": [{"JiebaTokenizer": jieba}],
        "en": [{"BertTokenizer": {"vocab": "wordpiece_vocab.txt"}}, {"Ngram": {"n": 2, "separator": "+"}}],
        "de": [{"SentencePieceTokenizer": {"mode": "sp_bpe.model", "out_type": "STRING"}}],
    }
    steps = text.Steps(written, folder)
    folder.chmod(0o700)
    shutil.rmtree(folder)
    again = text.Steps(json.loads(json.dumps(steps.spec)))
    assert again.spec == steps.spec
    for language in written:
        assert again("他来到了 cyclist", language) == steps("他来到了 cyclist", language) != "他来到了 cyclist"


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (["CaseFold"], "lists by language code"),
        ({"en": ["Casefold"]}, "steps for 'en'.*Did you mean 'CaseFold'"),
        ({"en": ["Lookup"]}, "not an operation that gives text"),
        ({"en": [{"NormalizeUTF8": {"form": "NFC"}}]}, "no argument 'form'.*normalize_form"),
        ({"en": [{"NormalizeUTF8": "NFC"}]}, "by name"),
        ({"en": [{"CaseFold": None, "NormalizeUTF8": None}]}, "one name"),
        ({"en": ["RegexReplace"]}, "needs pattern and replace"),
        ({"en": [{"WhitespaceTokenizer": {"with_offsets": True}}]}, "must give text"),
        ({"en": [{"Ngram": {"n": 2}}]}, "Ngram: expected a flat list"),
    ],
)
def test_a_bad_spec_is_refused_with_the_cause(spec, message):
    with pytest.raises(HfmultiError, match=message):
        text.Steps(spec)


def test_steps_are_never_left_out_in_silence():
    with pytest.raises(HfmultiError, match="which language"):
        text.Steps(SPEC)(["北京"])
    with pytest.raises(HfmultiError, match="steps for 'zh', but no such text"):
        text.Steps(SPEC).check(["en", "zh-Hans"])


RECIPE = """
text:
  "*": [NormalizeUTF8]
  zh:
    - JiebaTokenizer: {user_dict: words.txt}
"""


def test_a_store_records_a_recipes_steps_and_applies_them_to_new_text(tmp_path):
    raw = tmp_path / "raw"
    raw.mkdir()
    (raw / "train.en-zh.en").write_text("We came to the ﬁne lab\nBeijing is ﬁne\n", "utf-8")
    (raw / "train.en-zh.zh").write_text("我们来到网易杭研\n北京很好\n", "utf-8")
    (raw / "words.txt").write_text("网易杭研 100\n", "utf-8")
    (raw / "hfmulti.yaml").write_text(RECIPE, "utf-8")
    hfmulti.build(raw, tmp_path / "store", model="word", progress=False)
    shutil.rmtree(raw)

    corpora = hfmulti.load(tmp_path / "store")
    vocab, store = corpora.vocab, corpora.store
    [new] = vocab.encode(["网易杭研来到北京"], "zh").to_pylist()
    assert vocab.ids_to_tokens(new) == ["网易杭研", "来到", "北京"]
    assert vocab.encode(["ｆｉｎｅ"], "en").to_pylist() == [[vocab.tokens_to_ids("fine")]] != [[-1]]
    [row, _] = store.table(store.manifest.corpus("en-zh"), "train").to_pylist()
    assert row["translation"] == {"en": "We came to the ﬁne lab", "zh": "我们来到网易杭研"}
    assert vocab.ids_to_tokens(row["ids"]["zh"]) == ["我们", "来到", "网易杭研"]
    assert str(tmp_path) not in json.dumps(vocab.steps)

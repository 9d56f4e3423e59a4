import json
import pickle
import shutil
import subprocess
import sys

import pytest
import sentencepiece
from tokenizers import Tokenizer
from transformers import AutoTokenizer

from hfmulti import HfmultiError, Vocab
from tests.families import spm_model
from tests.vocab.texts import LINES, awkward_rows, trained


@pytest.mark.parametrize("name", ["mbart", "mbart50", "nllb", "t5", "madlad"])
def test_the_family_shows_in_a_lone_tokenizer_json(name, family, tmp_path):
    shutil.copy(family(name) / "tokenizer.json", tmp_path / "some.json")
    assert Vocab.load(tmp_path / "some.json").family == name


@pytest.mark.filterwarnings("ignore:Recommended")
@pytest.mark.parametrize("name", ["mbart50", "m2m100", "marian"])
def test_a_transformers_object_loads_like_its_folder(name, family):
    vocab = Vocab.load(AutoTokenizer.from_pretrained(family(name)))
    assert (vocab.family, vocab.word_ids()) == (name, Vocab.load(family(name)).word_ids())


def test_a_folder_with_only_a_model_file_gets_its_classs_ids(tmp_path):
    (tmp_path / "sentencepiece.bpe.model").write_bytes(spm_model())
    (tmp_path / "tokenizer_config.json").write_text('{"tokenizer_class": "MBart50Tokenizer"}')
    vocab = Vocab.load(tmp_path).with_languages(["de"])
    own = sentencepiece.SentencePieceProcessor(model_proto=spm_model()).encode(LINES)
    assert vocab.encode(LINES).to_pylist() == [[number + 1 for number in row] for row in own]
    assert (vocab.family, vocab.language_token("de")) == ("mbart50", "de_DE")


@pytest.mark.parametrize("options", [{}, {"kind": "bpe"}, {"byte_fallback": True}], ids=str)
def test_a_model_file_is_saved_for_autotokenizer_and_for_tokenizers(options, tmp_path):
    (tmp_path / "x.model").write_bytes(spm_model(**options))
    vocab = Vocab.load(tmp_path / "x.model").with_languages(["de"])
    vocab.append_word("Zooo")
    vocab.save(tmp_path / "saved")
    stock, rows = AutoTokenizer.from_pretrained(tmp_path / "saved"), [*LINES, *awkward_rows(99), "im Zooo, ja"]
    assert stock(rows, add_special_tokens=False)["input_ids"] == vocab.encode(rows).to_pylist()
    assert (stock.pad_token_id, stock("__de__")["input_ids"]) == (vocab.pad_id, [vocab.language_id("de"), vocab.eos_id])
    converted = Tokenizer.from_file(str(tmp_path / "saved/tokenizer.json"))
    assert [row.ids for row in converted.encode_batch(LINES, add_special_tokens=False)] == vocab.encode(
        LINES
    ).to_pylist()
    assert converted.get_vocab() == vocab.word_ids()
    assert Vocab.load(tmp_path / "saved").info == vocab.info


@pytest.mark.parametrize(
    ("model", "end"),
    [("google-bert/bert-base-multilingual-cased", "[SEP]"), ("FacebookAI/roberta-base", "</s>")],
)
def test_encoder_only_models_gain_language_tokens(model, end, shared, tmp_path):
    vocab = Vocab.load(model).with_languages(["de"])
    assert (vocab.family, vocab.ids_to_tokens(vocab.eos_id), vocab.language_id("de")) == (None, end, len(vocab) - 1)
    vocab = vocab.with_characters(["Guten ꙮ aꙮ"])
    vocab.save(tmp_path)
    stock, rows = AutoTokenizer.from_pretrained(tmp_path), [*LINES, "ꙮ aꙮ"]
    assert stock(rows, add_special_tokens=False)["input_ids"] == vocab.encode(rows).to_pylist()
    assert stock.convert_tokens_to_ids("__de__") == vocab.language_id("de")
    assert vocab.decode(vocab.encode(["ꙮ aꙮ"])) == ["ꙮ aꙮ"]


def test_a_stored_vocabulary_answers_from_its_info_and_pickles_small(tmp_path):
    vocab = trained().with_languages(["en", "de"])
    stored = pickle.loads(pickle.dumps(Vocab.stored(vocab.info, tmp_path.joinpath)))  # its files are not there yet
    assert (len(stored), stored.language_id("de"), stored.pad_id) == (len(vocab), vocab.language_id("de"), 1)
    assert stored.for_language("de") is stored
    assert "__de__" in stored._repr_html_()
    vocab.save(tmp_path)
    assert stored.files() == vocab.files()
    assert stored.word_ids() == vocab.word_ids()
    assert stored.with_languages(["cs"]).fingerprint == vocab.fingerprint
    assert len(pickle.dumps(stored)) < 1000


def test_importing_and_encoding_bring_in_no_heavy_library(tmp_path):
    trained().save(tmp_path)
    code = f"""
import sys, hfmulti.vocab
assert not {{"tokenizers", "sentencepiece", "numba", "hfmulti.text"}} & set(sys.modules)
hfmulti.vocab.Vocab.load({str(tmp_path)!r}).encode([f"word {{n}}" for n in range(9000)])
assert not {{"pandas", "datasets", "transformers", "huggingface_hub"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("tokenizer.json", b'{"model": {"type": "BPE", "voc', "not a whole tokenizer"),
        ("tokenizer.json", b'{"version": "1.0"}', "'model' is missing"),
        ("tokenizer.json", b"[1]", "not a whole tokenizer"),
        ("x.model", b"not a model at all", "no SentencePiece model"),
        ("x.model", spm_model()[:900], "no SentencePiece model"),
        ("x.model", b"", "no SentencePiece model"),
        ("x.vocab.pt", b"", "pickle"),
        ("dict.txt", b"", "empty"),
        ("dict.txt", b"a 1\nb\n", "Line 2"),
        ("dict.txt", b"a 2\na 1\n", "'a' twice"),
        ("dict.txt", b"\xe9 1\n", "UTF-8"),
        ("notes.txt", b"some running text\n", "no vocabulary"),
        ("vocab.txt", b"[UNK]\na\n##a\n", "WordPiece"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_broken_file_is_refused_with_its_cause(name, content, message, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(HfmultiError, match=message):
        Vocab.load(tmp_path / name)


def test_missing_and_unfit_sources_are_refused(tmp_path, family):
    for source, message in [
        (tmp_path / "nowhere", "does not exist"),
        ("models/tokenizer.json", "does not exist"),
        (tmp_path, "has no tokenizer.json"),
        (42, "not int"),
    ]:
        with pytest.raises(HfmultiError, match=message):
            Vocab.load(source)
    with pytest.raises(HfmultiError, match="cannot trim"):
        Vocab.load(family("t5"), vocab_size=100)
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "t5"}))
    with pytest.raises(HfmultiError, match=r"tokenizer\.json"):
        Vocab.load(tmp_path)


def test_a_trained_vocabulary_with_a_familys_codes_is_not_taken_for_that_family(tmp_path):
    vocab = trained().with_languages(["eng_Latn", "deu_Latn"], style="bare")
    vocab.save(tmp_path / "first")
    Vocab.load(tmp_path / "first").save(tmp_path / "second")
    assert Vocab.load(tmp_path / "second").family is None
    stock = AutoTokenizer.from_pretrained(tmp_path / "second")
    assert stock(LINES, add_special_tokens=False)["input_ids"] == vocab.encode(LINES).to_pylist()


def test_saving_over_another_tokenizer_replaces_it(family, tmp_path):
    for vocab in (trained(per_language=True), trained(model="word"), Vocab.load(family("marian")), trained()):
        vocab.save(tmp_path)
        assert Vocab.load(tmp_path).info == vocab.info

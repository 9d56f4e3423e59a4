import random

import pytest
import sentencepiece
from datasets.fingerprint import Hasher
from tokenizers.models import WordPiece

from hfmulti import Vocab, text


def test_wordpiece_agrees_with_tokenizers_on_short_words():
    draw = random.Random(1)
    words = ["".join(draw.choices("abé中😀", k=draw.randint(1, 6))) for _ in range(3000)]
    pieces = sorted({"[UNK]", *(draw.choice(["", "##"]) + word[: draw.randint(1, 3)] for word in words[:50])})
    peer = WordPiece({piece: index for index, piece in enumerate(pieces)}, unk_token="[UNK]")
    expected = [[token.value for token in peer.tokenize(word)] for word in words]
    assert text.WordpieceTokenizer(Vocab.from_list(pieces))([[word] for word in words]) == expected


def test_a_vocabulary_file_is_read_as_editors_save_it(tmp_path):
    (tmp_path / "vocab.txt").write_bytes("\ufeffa \r\n\u2028\r\n##b\r\n \r\n\r\n".encode())
    assert text.WordpieceTokenizer(tmp_path / "vocab.txt").vocab == {"a": 0, "\u2028": 1, "##b": 2}


def test_a_flat_list_is_one_row_of_words():
    assert text.WordpieceTokenizer(["a", "##b"])(["ab", "", "c"]) == ["a", "##b", "[UNK]"]


@pytest.mark.parametrize(("out_type", "kind"), [("STRING", str), ("INT", int)])
def test_sentencepiece_takes_a_path_or_a_loaded_model(out_type, kind, shared):
    path = shared / "reference/mindspore/assets/sp_bpe.model"
    model, rows = sentencepiece.SentencePieceProcessor(str(path)), ["The cat ☃ sat.", ""]
    from_path, loaded = (text.SentencePieceTokenizer(mode, out_type) for mode in (path, model))
    assert from_path(rows) == loaded(rows) == model.encode(rows, out_type=kind)


def test_sentencepiece_with_a_vocab_gives_that_vocabs_ids(shared):
    path = shared / "reference/mindspore/assets/sp_unigram.model"
    vocab, rows = Vocab.load(path), ["The police said so.", None]
    ids = text.SentencePieceTokenizer(vocab, "INT")
    before = Hasher.hash(ids)
    assert ids(rows) == vocab.encode(rows).to_pylist()
    assert text.SentencePieceTokenizer(vocab, "STRING")(rows) == text.SentencePieceTokenizer(path, "STRING")(rows)
    assert Hasher.hash(ids) == before

"""The only module that calls `tokenizers`."""

from functools import cached_property

import msgspec
import pyarrow as pa
from tokenizers import Tokenizer

from hfmulti.vocab.encoding import Ragged, Segmenter
from hfmulti.vocab.tokenizer_json import Document


class Tokenizers(Segmenter):
    def __init__(self, document: Document) -> None:
        self.document = document

    @cached_property
    def tokenizer(self) -> Tokenizer:
        tokenizer = Tokenizer.from_buffer(msgspec.json.encode(self.document))
        tokenizer.encode_special_tokens = True
        return tokenizer

    def rows(self, texts: pa.Array) -> Ragged:
        return Ragged.of_lists(
            [row.ids for row in self.tokenizer.encode_batch_fast(texts.to_pylist(), add_special_tokens=False)]
        )

    def words(self, words):
        raise NotImplementedError

    def normalize(self, text: str) -> str:
        return self.tokenizer.normalizer.normalize_str(text) if self.tokenizer.normalizer else text

    def decode(self, rows: list[list[int]]) -> list[str]:
        return self.tokenizer.decode_batch(rows, skip_special_tokens=False)


def segmenter_for(document: Document) -> Segmenter:
    return Tokenizers(document)

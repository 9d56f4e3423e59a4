import pyarrow as pa
import pytest

from hfmulti.store import Corpus, Split
from hfmulti.store.shards import write_shard
from hfmulti.store.writer import writing
from hfmulti.vocab import Vocab


@pytest.fixture
def write_store(tmp_path):
    """Writes a store of ids without text, as an import would."""

    def write(rows=100, languages=("no", "pt-BR"), **about):
        ids = pa.array([[4] * (row % 5) for row in range(rows)], pa.list_(pa.uint16()))
        table = pa.table({"ids": pa.StructArray.from_arrays([ids, ids], sorted(languages))})
        name = "-".join(languages)
        with writing(tmp_path / "store") as writer:
            shard = write_shard(writer.folder, name, "train", 0, languages, [table])
            corpus = Corpus(name, "main", languages, {"train": Split([shard])})
            vocab = Vocab.from_list(["word"], ["<s>", "<pad>", "</s>", "<unk>"]).with_languages(languages)
            return writer.commit([corpus], vocab, **about)

    return write

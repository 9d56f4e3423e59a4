import pickle

import numpy as np
import pytest
import torch

import hfmulti
from hfmulti import HfmultiError, LanguagePairCollator, Layout
from hfmulti.mixing import Mixture
from tests.samples import as_lists, mix_of, origins, sized, source

DATA = sized({"en-de": 30, "mined:fr-en": 20})
OPTIONS = [
    {},
    {"layout": "mbart", "left_pad_source": True, "left_pad_target": True, "length_multiple": 8},
    {"layout": {"main": "marian", "mined": Layout.tagged("src", True, replace=True)}},
]


def bare_row(number, index):
    name = list(DATA)[number]
    category, _, pair = name.rpartition(":")
    ids = dict(zip(pair.split("-"), (side[index] for side in DATA[name]), strict=True))
    return {"ids": ids, "category": category or "main"}


@pytest.mark.parametrize("options", [*OPTIONS, {"with_languages": True, "max_source_length": 6}])
def test_the_collator_gives_the_tensors_of_the_batches(word_vocab, options):
    mix, collate = mix_of(DATA, word_vocab), LanguagePairCollator(word_vocab, **options)
    chosen = origins(mix.batches(64, truncate=True, with_indices=True, **options))
    collate = pickle.loads(pickle.dumps(collate))
    collated = [collate([bare_row(*row) for row in rows]) for rows in chosen]
    assert as_lists(collated) == as_lists(mix.batches(64, truncate=True, **options))


@pytest.mark.parametrize("options", OPTIONS)
def test_rows_of_a_dataset_give_the_same_tensors_with_or_without_their_languages(word_vocab, options):
    mix, collate = mix_of(DATA, word_vocab), LanguagePairCollator(word_vocab, **options)
    expected = as_lists(mix.batches(max_rows=50, group_by_length=False, **options))
    rows = mix.to_dataset(layout=options.get("layout"))
    assert as_lists([collate(list(rows))]) == expected
    stripped = list(rows.select_columns(["input_ids", "labels"]).with_format("torch"))
    if isinstance(options.get("layout"), dict):
        with pytest.raises(HfmultiError, match="remove_unused_columns=False"):
            collate(stripped)
    else:
        assert as_lists([collate(stripped)]) == expected


def test_text_and_ids_in_any_form_give_the_same_batch(word_vocab):
    de, en = word_vocab.language_id("de"), word_vocab.language_id("en")
    rows = [
        {"translation": {"en": "w0 w1", "de": "w2", "fr": "w9"}},
        {"ids": {"de": np.array([6], np.uint16), "en": np.array([4, 5], np.uint16)}},
        {"src_text": "w2", "tgt_ids": torch.tensor([4, 5])},
    ]
    batch = LanguagePairCollator(word_vocab, "de", "en")(rows)
    assert batch["input_ids"].tolist() == [[de, 6, 2]] * 3
    assert batch["labels"].tolist() == [[en, 4, 5, 2]] * 3


def test_a_source_alone_gives_no_labels(word_vocab):
    batch = LanguagePairCollator(word_vocab, "de", "en")([{"text": "w0"}, {"translation": {"de": "w1 w1"}}])
    assert list(batch) == ["input_ids", "attention_mask", "decoder_input_ids"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([{"translation": {"en": "w0", "de": "w0", "fr": "w0"}}], "not clear"),
        ([{}], "remove_unused_columns"),
        ([{"translation": {"en": "w0", "xx": "w0"}}], "xx"),
        ([{"ids": {"en": [4], "de": [4]}}, {"ids": {"en": [4]}, "tgt_lang": "de"}], "Row 1 .* no target"),
    ],
)
def test_a_bad_row_is_named_and_leaves_the_collator_usable(word_vocab, rows, message):
    collate = LanguagePairCollator(word_vocab)
    with pytest.raises(HfmultiError, match=message):
        collate(rows)
    assert collate([{"ids": {"en": [4], "de": [5]}}])["labels"][0, 1] == 5


def test_language_ids_are_each_rows_own(word_vocab):
    (batch,) = mix_of(DATA, word_vocab).batches(with_languages=True)
    tokens = torch.tensor([word_vocab.language_id(code) for code in word_vocab.languages])
    assert len(batch["src_lang_id"].unique()) == 2
    assert tokens[batch["src_lang_id"]].equal(batch["input_ids"][:, 0])
    assert tokens[batch["tgt_lang_id"]].equal(batch["labels"][:, 0])


@pytest.mark.parametrize("options", [*OPTIONS[:2], {"max_source_length": 5, "truncate": True}])
def test_alignments_point_at_their_tokens_in_either_direction(word_vocab, options):
    """A token is linked to the tokens with its id plus 100, so a link can be checked from the tensors alone."""
    rng = np.random.default_rng(0)
    english = [rng.integers(4, 10, rng.integers(1, 7)).tolist() for _ in range(25)]
    german = [(rng.integers(4, 10, rng.integers(1, 7)) + 100).tolist() for _ in english]
    links = [
        [n for i, a in enumerate(x) for j, b in enumerate(y) if b == a + 100 for n in (i, j)]
        for x, y in zip(english, german, strict=True)
    ]
    sources = [
        source("en-de", english, german, 2, links),
        source("de-en", german, english, 2, links, swapped=True),
        source("en-fr", [[20]], [[30]]),
    ]
    (batch,) = hfmulti.Mix(Mixture(sources), word_vocab).batches(with_alignments=True, **options)
    inputs, labels = batch["input_ids"][:, :, None], batch["labels"][:, None, :]
    linked = ((inputs - labels).abs() == 100) & (inputs > 3) & (labels > 3) & (inputs.maximum(labels) < 110)
    assert sorted(batch["alignments"].tolist()) == linked.nonzero().tolist() != []
    rows, _, columns = batch["alignments"].T
    assert batch["align_weights"].tolist() == pytest.approx((1 / linked.sum(1)[rows, columns]).tolist())


def test_the_collator_turns_a_stored_rows_links(word_vocab):
    row = {"ids": {"en": [4, 5], "de": [6]}, "links": [1, 0]}
    assert LanguagePairCollator(word_vocab, "de", with_alignments=True)([row])["alignments"].tolist() == [[0, 1, 2]]

"""Tags, limits and links, with the right behaviour for each of fairseq's bugs in them."""

import pytest

from hfmulti import HfmultiError, fairseq
from tests.fairseq.plain import BOS, EOS, PAD, WORDS, as_lists, marks_of, rows_of, write

pytestmark = pytest.mark.usefixtures("inside")

DE, EN, FR = range(4 + len(WORDS), 7 + len(WORDS))
TAGS = "--encoder-langtok src --decoder-langtok"
MONO = {"extra_data": {"mono_dae": "mono"}, "extra_lang_pairs": {"mono_dae": "de"}, "langtoks_specs": "main,dae"}


def pairs_of(batches):
    batches = list(batches)
    return sorted(zip(rows_of(batches), rows_of(batches, "target"), strict=True))


def test_a_shared_reverse_direction_gets_its_own_token_and_truncation(corpus):
    flags = "--enable-reservsed-directions-shared-datasets --encoder-langtok tgt --truncate-source"
    train = fairseq.load(f"b --lang-pairs en-de,de-en {flags} --max-source-positions 6").train
    en, de = (corpus.rows["b", "train", "en-de", code] for code in ("en", "de"))
    ways = [(DE, en, de), (EN, de, en)]
    expected = [([tag, *x[:4], EOS], [*y, EOS]) for tag, xs, ys in ways for x, y in zip(xs, ys, strict=True)]
    assert pairs_of(train.batches()) == sorted(expected)


def test_truncation_leaves_room_for_the_tags_and_reports_true_lengths(corpus):
    train = fairseq.load(f"b --lang-pairs en-de {TAGS} --prepend-bos --truncate-source --max-source-positions 8").train
    (batch,) = train.batches(row_multiple=1)
    assert sorted(rows_of([batch])) == [[EN, BOS, *row[:5], EOS] for row in corpus.rows["b", "train", "en-de", "en"]]
    assert batch["net_input"]["src_lengths"].tolist() == [len(row) for row in rows_of([batch])]
    assert train.too_long("main:en-de") == []


def test_over_long_rows_are_reported_in_training_and_kept_in_validation(corpus):
    line = "a --lang-pairs en-fr --max-target-positions 8"
    task = fairseq.load(line)
    fit = {name: [r[0] for r in corpus.rows["a", name, "fr-en", "fr"] if len(r) < 8] for name in ("train", "valid")}
    with pytest.warns(match=f"en-fr {13 - len(fit['train'])}"):
        assert sorted(marks_of(task.train.batches())) == fit["train"]
    assert len(marks_of(task.valid[0].batches())) == 5
    with pytest.warns(match="over the position limits"):
        (valid,) = fairseq.load(f"{line} --skip-invalid-size-inputs-valid-test").valid
        assert sorted(marks_of(valid.batches())) == fit["valid"]


def test_every_row_has_its_own_language_ids():
    task = fairseq.load(f"a --lang-pairs en-de,fr-en {TAGS} --enable-lang-ids")
    for batch in (*task.train.batches(), *task.valid[0].batches()):
        for ids, name in ((batch["net_input"]["src_lang_id"], "src_tokens"), (batch["tgt_lang_id"], "target")):
            assert ids.tolist() == [[row[0] - DE + 1] for row in rows_of([batch], name)]


def test_the_decoders_token_replaces_its_start_also_when_padded_on_the_left(corpus):
    train = fairseq.load(f"b --lang-pairs en-de {TAGS} --lang-tok-replacing-bos-eos --left-pad-target True").train
    (batch,) = train.batches(row_multiple=1)
    rows, width = corpus.rows["b", "train", "en-de", "de"], batch["target"].shape[1]
    expected = [[PAD] * (width - len(rows[id_]) - 1) + [DE, *rows[id_]] for id_ in batch["id"].tolist()]
    assert batch["net_input"]["prev_output_tokens"].tolist() == expected


@pytest.mark.parametrize("more", ["", "--left-pad-source False --left-pad-target True", "--lang-tok-replacing-bos-eos"])
def test_links_join_the_same_words_whatever_the_tags_directions_and_parts(corpus, more):
    expected = []
    for pair, flipped in (("en-de", False), ("fr-en", True)):
        sides = (corpus.rows["a", "train", pair, code] for code in pair.split("-"))
        for x, y, links in zip(*sides, corpus.links["a", "train", pair], strict=True):
            words = [(x[i], y[j]) for i, j in zip(links[::2], links[1::2], strict=True)]
            expected += [each[::-1] if flipped else each for each in words]
    line = f"a --lang-pairs en-de,en-fr {TAGS} --prepend-bos --load-alignments --max-tokens 128 {more}"
    found = []
    for batch in fairseq.load(line).train.batches():
        source, target = batch["net_input"]["src_tokens"], batch["target"]
        for column, cell in batch["alignments"].tolist() if "alignments" in batch else ():
            found.append((int(source[cell // target.shape[1], column]), int(target.ravel()[cell])))
    assert sorted(found) == sorted(expected)


def test_parts_may_be_aligned_in_different_directions(tmp_path):
    for code in ("xx", "yy"):
        (tmp_path / f"dict.{code}.txt").write_text("a 1\n")
        for stem in ("train.xx-yy", "train1.yy-xx"):
            write(tmp_path / f"{stem}.{code}", [[4, 4, EOS]])
    write(tmp_path / "train.align.xx-yy", [[0, 1]], code=9)
    write(tmp_path / "train1.align.yy-xx", [[0, 1]], code=9)
    train = fairseq.load(tmp_path, lang_pairs="xx-yy", load_alignments=True).train
    assert [train.example("main:xx-yy", index)["alignment"] for index in (0, 1)] == [[0, 1], [1, 0]]


def test_a_language_of_extra_data_gets_a_token_without_moving_any_id():
    extra = {
        "extra_data": {"mined": "mined"},
        "extra_lang_pairs": {"mined": "en-es"},
        "langtoks": {"mined": ("tgt", None)},
    }
    task = fairseq.load("a --lang-pairs en-de,en-fr --lang-tok-style mbart", **extra)
    assert task.vocab.ids_to_tokens(range(DE, len(task.vocab))) == ["[de]", "[en]", "[fr]", "<mask>", "[es]"]
    assert task.train.example("mined:en-es", 0)["source"][0] == FR + 2


def test_monolingual_documents_are_denoised_beside_the_pairs(corpus):
    def run(seed):
        task = fairseq.load(f"b --lang-pairs en-de {TAGS} --mask 0.5", **MONO, langtoks=langtoks, seed=seed)
        return task.vocab, list(task.train.batches(max_tokens=256))

    langtoks = {"mono_dae": ("src.dae", "tgt")}
    vocab, batches = run(1)
    noised = [pair for pair in pairs_of(batches) if pair[0][0] == vocab.language_id("de", "dae")]
    documents = [[DE, *(token for row in document for token in [*row, EOS])] for document in corpus.documents]
    assert sorted(target for _, target in noised) == sorted(documents)
    assert all(vocab.mask_id in source and source[-1] == EOS for source, _ in noised)
    assert [batch["nsentences"] for batch in batches] == [len(batch["target"]) for batch in batches]
    assert as_lists(run(1)[1]) == as_lists(batches) and pairs_of(run(2)[1]) != pairs_of(batches)


def test_monolingual_data_of_another_dictionary_is_refused(shared):
    bins = shared / "reference/fairseq/bin"
    task = fairseq.load(bins / "shard0", lang_pairs="en-de", **MONO | {"extra_data": {"mono_dae": bins / "mono"}})
    with pytest.raises(HfmultiError, match="another dictionary"):
        task.subset("train")


def test_the_projects_own_shape_holds_the_same_rows():
    train = fairseq.load(f"a --lang-pairs en-de,en-fr {TAGS} --max-tokens 128").train
    for theirs, ours in zip(train.batches(), train.batches("hfmulti"), strict=True):
        assert list(ours) == ["input_ids", "attention_mask", "labels", "decoder_input_ids"]
        assert ours["attention_mask"][:, 0].all()
        labels = [[token for token in row if token != -100] for row in ours["labels"].tolist()]
        assert sorted(labels) == sorted(rows_of([theirs], "target"))
        assert theirs["ntokens"] == sum(map(len, labels))


def test_one_direction_is_served_for_generation_even_without_a_target(corpus, tmp_path):
    line = "--lang-pairs en-de,en-fr -s en -t de --encoder-langtok tgt"
    expected = [[DE, *row, EOS] for row in corpus.rows["a", "test", "de-en", "en"]]
    assert sorted(rows_of(fairseq.load(f"a {line}").test.batches())) == expected
    write(tmp_path / "test.en-de.en", [row[1:] for row in expected])
    (batch,) = fairseq.load(line, data=tmp_path, fixed_dictionary="a/dict.en.txt").test.batches()
    assert sorted(rows_of([batch])) == expected
    assert (batch["target"], batch["ntokens"]) == (None, sum(map(len, expected)))
    halves = [rows_of(fairseq.load(f"a {line} --num-shards 2 --shard-id {n}").test.batches()) for n in (0, 1)]
    assert sorted(halves[0] + halves[1]) == expected

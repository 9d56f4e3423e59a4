"""Shards, sizes and sampling, with the right behaviour for each of fairseq's bugs in them."""

import json
import pickle
from collections import Counter
from itertools import islice

import pytest
from torch.utils.data import DataLoader

from hfmulti import HfmultiError, fairseq
from tests.fairseq.plain import Corpus, as_lists, marks_of

pytestmark = pytest.mark.usefixtures("inside")

SHARDED = "a:b:c --lang-pairs en-de,en-fr,de-fr --max-tokens 64 --required-batch-size-multiple 1"
SAMPLED = f"{SHARDED} --sampling-method temperature --sampling-temperature 5"
VIRTUAL = f"{SAMPLED} --virtual-data-size 50 --virtual-epoch-size 20"


def epochs(line, count):
    batches = fairseq.load(line).train.batches()
    return [marks_of(batches) for _ in range(count)]


def test_each_pair_takes_its_own_shards_in_turn_wherever_they_are(corpus):
    rest = corpus.marks("a", "train", "fr-en") + corpus.marks("c", "train", "de-fr")
    shards = [
        corpus.marks("a", "train", "en-de") + corpus.marks("a", "train1", "en-de"),
        corpus.marks("b", "train", "en-de"),
        corpus.marks("c", "train", "de-en"),
    ]
    assert [sorted(epoch) for epoch in epochs(SHARDED, 4)] == [sorted(shard + rest) for shard in [*shards, shards[0]]]


def test_ratios_count_all_shards_from_the_first_epoch_on():
    expected = [size**0.2 / (77**0.2 + 13**0.2 + 11**0.2) for size in (77, 13, 11)]
    for line, number in [(SAMPLED, 1), (SAMPLED, 3), (VIRTUAL, 1), (VIRTUAL, 8)]:
        epoch = fairseq.load(line).train.epoch(number)
        assert (epoch.sizes, epoch.probabilities) == ([77, 13, 11], pytest.approx(expected))


def test_the_shard_changes_as_soon_as_its_virtual_epochs_are_over(corpus):
    train = fairseq.load(VIRTUAL).train
    assert [str(train.epoch(number).folders[0]) for number in range(1, 11)] == list("aaabbbccca")
    drawn = epochs(VIRTUAL, 7)
    assert [len(epoch) for epoch in drawn] == [20, 20, 10, 20, 20, 10, 20]
    second = set(corpus.marks("b", "train", "en-de"))
    assert [bool(second & set(epoch)) for epoch in drawn] == [False] * 3 + [True] * 3 + [False]
    whole = fairseq.load(f"{SAMPLED} --virtual-epoch-size 1000000").train
    assert [str(whole.epoch(number).folders[0]) for number in range(1, 5)] == list("abca")


def test_virtual_epochs_of_a_concatenation_hold_every_row_once():
    cut, (whole,) = epochs(f"{SHARDED} --virtual-epoch-size 7", 11), epochs(SHARDED, 1)
    assert sorted(mark for epoch in cut for mark in epoch) == sorted(whole)


def test_a_shard_goes_on_where_it_stopped_so_no_row_is_starved(corpus):
    counts = Counter(mark for epoch in epochs(f"{SAMPLED} --virtual-data-size 9", 45) for mark in epoch)
    for shard in [("a", "train", "en-de"), ("b", "train", "en-de"), ("c", "train", "de-en"), ("a", "train", "fr-en")]:
        own = [counts[mark] for mark in corpus.marks(*shard)]
        assert min(own) >= 1 and max(own) - min(own) <= 1


def test_a_weight_worth_less_than_a_row_is_met_over_the_epochs(corpus):
    weights = "--sampling-weights \"{'main:en-de': 79, 'main:en-fr': 1}\" --virtual-data-size 10"
    counts = Counter(mark for epoch in epochs(f"a:b --lang-pairs en-de,en-fr {weights}", 32) for mark in epoch)
    assert sum(counts[mark] for mark in corpus.marks("a", "train", "fr-en")) == 4


def test_upsampling_misses_no_example(corpus):
    (drawn,) = epochs("a --lang-pairs en-de,en-fr --sampling-method uniform", 1)
    assert {Counter(drawn)[mark] for mark in corpus.marks("a", "train", "fr-en")} == {3, 4}


def test_the_primary_part_is_repeated(corpus):
    counts = Counter(epochs("a --lang-pairs de-en --upsample-primary 3", 1)[0])
    assert [{counts[mark] for mark in corpus.marks("a", part, "en-de")} for part in ("train", "train1")] == [{3}, {1}]


def test_the_seed_chooses_the_examples():
    one, same, other = (set(epochs(f"{SAMPLED} --virtual-data-size 20 --seed {seed}", 1)[0]) for seed in (1, 1, 2))
    assert one == same != other


def test_a_virtual_size_holds_for_a_concatenation_too():
    assert fairseq.load("a --lang-pairs en-de,en-fr --virtual-data-size 120").train.epoch(1).virtual_sizes == [94, 26]


def test_temperature_one_loses_no_example(tmp_path):
    made = Corpus(tmp_path)
    for pair, size in (("aa-bb", 81), ("aa-cc", 80), ("aa-dd", 93)):
        made.add("bin", "train", pair, size)
    task = fairseq.load(tmp_path / "bin", sampling_method="temperature", sampling_temperature=1)
    assert task.train.epoch(1).virtual_sizes == [81, 80, 93]


@pytest.mark.parametrize("line", [SAMPLED, VIRTUAL])
def test_resuming_is_exact_at_every_batch(line):
    task = fairseq.load(line)
    batches, whole, states = task.train.batches(epochs=5), [], []
    for batch in batches:
        whole += as_lists([batch])
        states.append(json.dumps(batches.state_dict()))
    for done, state in enumerate(states, 1):
        resumed = task.train.batches(epochs=5)
        resumed.load_state_dict(json.loads(state))
        assert as_lists(resumed) == whole[done:]


def test_a_state_of_other_sampling_is_refused():
    state = fairseq.load(VIRTUAL).train.batches().state_dict()
    with pytest.raises(HfmultiError, match="weighting"):
        fairseq.load(f"{VIRTUAL} --virtual-data-size 51").train.batches().load_state_dict(state)


def test_ranks_workers_and_copies_share_one_stream():
    train = fairseq.load(VIRTUAL).train
    whole = as_lists(train.batches(epochs=6))
    assert as_lists(pickle.loads(pickle.dumps(train.batches(epochs=6)))) == whole
    assert as_lists(DataLoader(train.batches(epochs=6), batch_size=None, num_workers=2)) == whole
    ranks = [as_lists(islice(train.batches(epochs=None, rank=rank, world_size=2), 8)) for rank in (0, 1)]
    assert [batch for step in zip(*ranks, strict=True) for batch in step] == whole[:16]


def test_validation_is_whole_from_the_first_directory_and_without_extra_data(corpus):
    extra = {"extra_data": {"mined": "mined"}, "extra_lang_pairs": {"mined": "en-es"}}
    (valid,) = fairseq.load("a:b --lang-pairs en-de,en-fr --sampling-method uniform", **extra).valid
    batches, expected = valid.batches(), corpus.marks("a", "valid", "en-de") + corpus.marks("a", "valid", "fr-en")
    assert sorted(marks_of(batches)) == sorted(marks_of(batches)) == expected

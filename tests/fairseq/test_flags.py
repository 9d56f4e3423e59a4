import pytest

from hfmulti import HfmultiError, fairseq
from tests.fairseq.plain import rows_of

pytestmark = pytest.mark.usefixtures("inside")

AS_WRITTEN = """CUDA_VISIBLE_DEVICES=0 fairseq-train --fp16 a:b \\
  --encoder-normalize-before --arch transformer --task translation_multi_simple_epoch \\
  --sampling-method "temperature" --sampling-temperature=5 --encoder-langtok src --decoder-langtok \\
  --lang-pairs "en-de,en-fr" --adam-betas '(0.9, 0.98)' --lr 3e-05 --warmup-init-lr -1 \\
  --max-sentences 16 --left-pad-source False --required-batch 2 --seed 222 \\
  --extra-data "{'mined': 'mined'}" --extra-lang-pairs '{"mined": "es-en"}' --langtoks "{'mined': (None, 'tgt')}"
"""


def test_a_command_line_is_taken_as_written_and_the_rest_is_listed():
    with pytest.warns(match="unused: --fp16 --encoder-normalize-before --arch --adam-betas --lr --warmup-init-lr"):
        task = fairseq.load(AS_WRITTEN)
    flags = task.flags
    assert (flags.data, flags.sampling_temperature, flags.seed) == ("a:b", 5, 222)
    assert (flags.batch_size, flags.required_batch_size_multiple, flags.left_pad_source) == (16, 2, False)
    assert task.train.num_shards == {"main:en-de": 2, "main:en-fr": 1, "mined:es-en": 1}
    assert "--arch" in task.unused and "--arch" in repr(task) and "en-de#1" in repr(task)
    assert {batch["nsentences"] for batch in task.train.batches()} <= {1, *range(2, 17, 2)}


def test_keywords_come_before_the_command_line(corpus):
    task = fairseq.load("b --lang-pairs en-de --seed 3", data=[corpus.root / "a"], lang_pairs="fr-en,en-de")
    assert (task.flags.seed, task.train.keys) == (3, ["main:fr-en", "main:en-de"])


def test_data_and_pairs_may_be_given_in_files(tmp_path):
    (tmp_path / "data").write_text("a:b\n")
    (tmp_path / "pairs").write_bytes(b"\xef\xbb\xbfen-de,\r\nen-fr\r\n")
    task = fairseq.load([tmp_path / "data", "--lang-pairs", tmp_path / "pairs"])
    assert task.train.num_shards == {"main:en-de": 2, "main:en-fr": 1}


def test_without_pairs_all_that_are_found_are_taken():
    assert fairseq.load("c").train.keys == ["main:de-en", "main:de-fr"]


def test_a_dict_is_never_run(tmp_path):
    with pytest.raises(HfmultiError, match="never run"):
        fairseq.load(["a", "--extra-data", f"open({str(tmp_path / 'ran')!r}, 'w') and dict()"])
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--curriculum 2", "--curriculum is not supported"),
        ("--sampling-temprature 5", "Did you mean --sampling-temperature"),
        ("--dataset-impl lazy", "--dataset-impl cannot be 'lazy'"),
        ("--task translation_lev", "--task cannot be"),
        ("--max-tokens lots", "--max-tokens cannot be 'lots'"),
        ("--lang-pairs=", "--lang-pairs is empty"),
        ("--max-tokens", "--max-tokens needs a value"),
        ("--virtual-epoch-size 0", "--virtual-epoch-size cannot be"),
        ("--langs en,de --lang-dict langs.txt", "not both"),
        ("--langs en,fr", "lacks de"),
        ("--langs en,de --extra-data {'m':'mined'} --extra-lang-pairs {'m':'en-es'}", "lacks es"),
        ("--extra-lang-pairs {'mined':'en-es'}", "gives it no directory"),
        ("--extra-data ['mined']", "--extra-data cannot be"),
        ("--langtoks {'main':('src.mined','tgt')}", "Add mined to --langtoks-specs"),
        ("--langtoks {'main':('scr','tgt')}", "cannot be 'scr'"),
        ("--source-lang en", "go together"),
        ("--lang-pairs en-pt-BR", "no hyphen"),
        ("--lang-pairs en-de, en-fr", "'en-fr' belongs to no flag"),
        ("--lang-pairs de-fr", "main:de-fr has no train data in a, in either direction"),
        ("--lang-pairs en-it", r"dict\.it\.txt does not exist"),
        ("--lang-pairs en-de,en-de", "2 times"),
        ("--sampling-weights {'main:de-en':1}", "No sampling weight is given for main:en-de"),
        ("--sampling-weights {'main:en-de':0}", "All sampling weights are 0"),
        ("--sampling-weights-from-file gone.json", "does not exist"),
    ],
)
def test_a_mistake_is_named(flags, message):
    with pytest.raises(HfmultiError, match=message):
        fairseq.load(["a", "--lang-pairs", "en-de", *flags.split()]).train.batches()


def test_a_missing_directory_is_named():
    with pytest.raises(HfmultiError, match="gone does not exist"):
        fairseq.load("a:gone --lang-pairs en-de")


def test_the_weights_file_wins_with_a_notice(tmp_path):
    (tmp_path / "weights").write_text("{'main:en-de': 1, 'main:en-fr': 3, 'main:xx-yy': 9}")
    weights = {
        "sampling_weights": {"main:en-de": 1, "main:en-fr": 1},
        "sampling_weights_from_file": tmp_path / "weights",
    }
    with pytest.warns(match="--sampling-weights is ignored"):
        assert fairseq.load("a --lang-pairs en-de,en-fr", **weights).train.epoch(1).probabilities == [0.25, 0.75]


def test_subsets_are_named_by_their_flags(corpus):
    task = fairseq.load("a --lang-pairs en-de --train-subset valid --valid-subset test,train1 --gen-subset train")
    sizes = [len(rows_of(subset.batches())) for subset in (task.train, *task.valid, task.test)]
    assert sizes == [6, 4, 7, 40]


def test_validation_has_batch_sizes_of_its_own():
    task = fairseq.load("a --lang-pairs en-de --batch-size 3 --batch-size-valid 5")
    assert [max(b["nsentences"] for b in each.batches()) for each in (task.train, *task.valid)] == [3, 5]


@pytest.mark.parametrize(
    ("flags", "notice"),
    [
        ("--sampling-temperature 5", "no effect without --sampling-method temperature"),
        ("""--sampling-method uniform --sampling-weights '{"main:en-de": 1}'""", "no effect beside sampling weights"),
        ("""--langtoks '{"mian": ("src", "tgt")}'""", "no effect on mian"),
        ("--mask 0.3 --rotate 0", "no effect: --mask --rotate"),
    ],
)
def test_a_flag_that_the_others_leave_without_effect_is_pointed_out(flags, notice):
    with pytest.warns(match=notice):
        fairseq.load(f"a --lang-pairs en-de {flags}")

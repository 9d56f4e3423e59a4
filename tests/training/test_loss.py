from functools import partial
from itertools import islice

import pytest
import torch
from accelerate import Accelerator
from transformers import Seq2SeqTrainer

import hfmulti
from tests.training import tiny


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
@pytest.mark.parametrize("family", ["mbart", "mbart50", "m2m100", "marian", "t5"])
def test_accumulated_steps_equal_one_large_batch(family_corpora, family, smoothing, tmp_path):
    corpora = family_corpora(family)
    mix = corpora.mix(epoch_size=60)
    parts = list(islice(mix.batches(300), 4))
    assert len({int((part["labels"] != -100).sum()) for part in parts}) > 1
    loss, expected = tiny.after_one_large_batch(tiny.model_of(corpora.vocab), parts, smoothing)

    args = tiny.one_plain_step(tmp_path, gradient_accumulation_steps=4, label_smoothing_factor=smoothing)
    trainer = hfmulti.MultilingualTrainer(tiny.model_of(corpora.vocab), args, train_dataset=mix.batches(300))
    assert trainer.train().training_loss == pytest.approx(loss, abs=1e-5)
    torch.testing.assert_close(tiny.weights(trainer.model), expected, atol=1e-5, rtol=0)


@pytest.mark.parametrize("family", ["mbart", "t5"])
def test_the_unmodified_trainer_gets_the_same_gradient_from_the_loss_function(family_corpora, family, tmp_path):
    corpora = family_corpora(family)
    mix = corpora.mix(epoch_size=12)
    loss, expected = tiny.after_one_large_batch(tiny.model_of(corpora.vocab), list(mix.batches()), 0.1)
    trainer = Seq2SeqTrainer(
        tiny.model_of(corpora.vocab),
        tiny.one_plain_step(tmp_path, gradient_accumulation_steps=4, per_device_train_batch_size=3),
        train_dataset=mix.to_dataset(),
        data_collator=hfmulti.LanguagePairCollator(corpora.vocab),
        compute_loss_func=partial(hfmulti.token_loss, label_smoothing=0.1),
    )
    assert trainer.train().training_loss == pytest.approx(loss, abs=1e-5)
    torch.testing.assert_close(tiny.weights(trainer.model), expected, atol=1e-5, rtol=0)


def test_a_plain_loop_gets_the_same_gradient(corpora):
    parts = list(islice(tiny.small_mix(corpora).batches(100), 3))
    _, expected = tiny.after_one_large_batch(tiny.model_of(corpora.vocab), parts)
    model = tiny.plain_step(Accelerator(cpu=True), tiny.model_of(corpora.vocab), parts)
    torch.testing.assert_close(tiny.weights(model), expected, atol=1e-5, rtol=0)


def test_without_a_count_the_loss_is_the_models_own(corpora):
    batch = next(iter(corpora.mix().batches(100, group_by_length=False)))
    outputs = tiny.model_of(corpora.vocab)(**batch)
    assert hfmulti.token_loss(outputs, batch["labels"]).item() == pytest.approx(outputs.loss.item(), abs=1e-5)

"""What test_ranks.py runs under torchrun. Each rank saves what it found, and is then killed in the middle of a run."""

import os
import signal
import sys
from contextlib import suppress
from itertools import islice
from pathlib import Path

import torch
import transformers

import hfmulti
from tests import samples
from tests.training import tiny


def epochs(corpora, folder, *callbacks, **options):
    args = tiny.arguments(
        folder, num_train_epochs=3, gradient_accumulation_steps=2, save_strategy="steps", save_steps=3, **options
    )
    batches = tiny.small_mix(corpora).batches(100, with_indices=True)
    return tiny.Noting(tiny.model_of(corpora.vocab, dropout=0.2), args, None, batches, callbacks=list(callbacks))


def evaluated(corpora, trained, folder):
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(trained)
    trainer = hfmulti.MultilingualTrainer(
        model, tiny.arguments(folder), compute_metrics=lambda p: {"rows": len(p.label_ids)}
    )
    one_row = samples.mix_of({"en-de": ([[20]], [[30]])}, corpora.vocab, sampled=False)
    sets = {"toy": corpora.mix(["en-de", "en-fr", "de-en"], split="validation").batches(max_rows=11), "one": one_row}
    return tiny.scores_in(trainer.evaluate(sets))


def main(folder, trained, store, *family_stores):
    folder, corpora, found = Path(folder), hfmulti.load(store), {}
    for own in map(hfmulti.load, family_stores):
        args = tiny.one_plain_step(folder, gradient_accumulation_steps=2, label_smoothing_factor=0.1)
        trainer = hfmulti.MultilingualTrainer(tiny.model_of(own.vocab), args, None, own.mix(epoch_size=60).batches(300))
        found[own.vocab.family] = trainer.train().training_loss, tiny.weights(trainer.model)
    update = list(islice(tiny.small_mix(corpora).batches(100), 2))
    found["plain"] = tiny.weights(tiny.plain_step(trainer.accelerator, tiny.model_of(corpora.vocab), update))
    found["scores"] = evaluated(corpora, trained, folder)

    unbroken = epochs(corpora, folder / "unbroken", dataloader_num_workers=2)
    found["metrics"] = unbroken.train().metrics
    with suppress(tiny.Stopped):
        epochs(corpora, folder / "stopped", tiny.StopAt(5)).train()
    resumed = epochs(corpora, folder / "stopped")
    resumed.train(resume_from_checkpoint=True)
    found |= {name: (run.rows, tiny.weights(run.model)) for name, run in (("unbroken", unbroken), ("resumed", resumed))}
    widened = epochs(corpora, folder / "widened")
    widened.train(resume_from_checkpoint=folder / "alone/checkpoint-3")
    torch.save(found | {"widened": widened.rows}, folder / f"{resumed.args.process_index}.pt")

    try:
        epochs(corpora, folder / "killed", tiny.StopAt(5)).train()
    except tiny.Stopped:
        os.kill(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    main(*sys.argv[1:])

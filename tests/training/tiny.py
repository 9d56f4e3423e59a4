"""Tiny models, a trainer that notes the rows it is given, and plain answers to compare with."""

from pathlib import Path

import torch
import transformers
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence

import hfmulti

CORPUS = Path(__file__).resolve().parents[2] / "examples/corpus"
CLASSES = {"mbart": "MBart", "mbart50": "MBart", "m2m100": "M2M100", "nllb": "M2M100", "marian": "Marian", "t5": "T5"}


def model_of(vocab, dropout=0.0, **changes):
    """Of the class that the vocabulary's family has, with the same weights each time."""
    torch.manual_seed(0)
    name = CLASSES.get(vocab.family, "M2M100")
    start = {"mbart": None, "marian": vocab.pad_id, "t5": vocab.pad_id}.get(vocab.family, vocab.eos_id)
    config = {"vocab_size": len(vocab), "d_model": 16, "decoder_start_token_id": start}
    config |= {"pad_token_id": vocab.pad_id, "eos_token_id": vocab.eos_id}
    if name == "T5":
        config |= {"d_kv": 8, "d_ff": 32, "num_layers": 1, "num_heads": 2, "dropout_rate": dropout}
    else:
        side = {"layers": 1, "attention_heads": 2, "ffn_dim": 32, "layerdrop": 0.0}
        config |= {f"{part}_{field}": value for part in ("encoder", "decoder") for field, value in side.items()}
        config |= {"dropout": dropout, "attention_dropout": 0.0, "init_std": 0.3, "max_position_embeddings": 128}
    model_class = (
        transformers.MarianMTModel if name == "Marian" else getattr(transformers, f"{name}ForConditionalGeneration")
    )
    return model_class(getattr(transformers, f"{name}Config")(**config | changes))


def arguments(folder, **options):
    usual = {"use_cpu": True, "disable_tqdm": True, "save_strategy": "no", "learning_rate": 1e-2}
    return transformers.Seq2SeqTrainingArguments(str(folder), **usual | options)


def one_plain_step(folder, **options):
    """After it, each weight has moved by exactly its gradient."""
    plain = {"optim": "sgd", "learning_rate": 1.0, "lr_scheduler_type": "constant", "max_grad_norm": 0}
    return arguments(folder, **plain, max_steps=1, logging_steps=1, **options)


class Noting(hfmulti.MultilingualTrainer):
    """`rows` holds each batch's (source, index) pairs. The batches need `with_indices`."""

    def train(self, *given, **options):
        self.rows = []
        return super().train(*given, **options)

    def compute_loss(self, model, inputs, *given, **options):
        self.rows.append(list(zip(inputs["source"].tolist(), inputs["index"].tolist(), strict=True)))
        return super().compute_loss(model, inputs, *given, **options)


class Stopped(Exception):
    pass


class StopAt(transformers.TrainerCallback):
    def __init__(self, step):
        self.step = step

    def on_step_end(self, args, state, control, **given):
        if state.global_step == self.step:
            raise Stopped


def weights(model):
    return torch.cat([weight.detach().flatten() for weight in model.parameters()])


def after_one_large_batch(model, batches, smoothing=0.0):
    """The loss of all these rows as one batch, and the weights after a step of plain descent."""
    pad = model.config.pad_token_id
    paddings = {"input_ids": pad, "attention_mask": 0, "labels": -100, "decoder_input_ids": pad}
    batch = {
        name: pad_sequence([row for each in batches for row in each[name]], batch_first=True, padding_value=padding)
        for name, padding in paddings.items()
    }
    outputs = model(**batch)
    loss = outputs.loss
    if smoothing:
        loss = cross_entropy(outputs.logits.flatten(0, 1), batch["labels"].flatten(), label_smoothing=smoothing)
    loss.backward()
    torch.optim.SGD(model.parameters(), lr=1).step()
    return loss.item(), weights(model)


def small_mix(corpora):
    return corpora.mix(["en-de", "fr-en", "en-es"], temperature=5, epoch_size=90, seed=1)


def scores_in(metrics):
    return {name: value for name, value in metrics.items() if name.endswith(("loss", "bleu", "chrf", "rows"))}


def plain_step(accelerator, model, update):
    """One update of the loop in docs/training.md."""
    model, optimizer = accelerator.prepare(model, torch.optim.SGD(model.parameters(), lr=1))
    labels = accelerator.reduce(sum((batch["labels"] != -100).sum() for batch in update), "sum")
    for batch in update:
        wanted = batch.pop("labels")
        accelerator.backward(hfmulti.token_loss(model(**batch), wanted, labels / accelerator.num_processes))
    optimizer.step()
    return model

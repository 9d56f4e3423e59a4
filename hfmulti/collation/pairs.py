"""A collator for plain `DataLoader`s and the unmodified Trainer, on the batches' own kernel."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from xxhash import xxh3_64_intdigest

from hfmulti import checks
from hfmulti.arrays import list_buffers
from hfmulti.collation.collator import Batch, Collator, Shape
from hfmulti.collation.framing import Framing
from hfmulti.collation.layouts import Layout, layout_for
from hfmulti.collation.plain_rows import Row, Side, Way, direction_of, flattened, is_text_alone, links_of, side_of
from hfmulti.errors import HfmultiError
from hfmulti.mono import Noise
from hfmulti.mono.sources import task_of
from hfmulti.rows.keyed import key_of
from hfmulti.rows.selection import (
    INPUT,
    LABEL,
    LENGTH,
    LINKS,
    ROW,
    SOURCE,
    Ints,
    Selection,
    gather,
    lengths_of,
    new_selection,
    spans_of,
)
from hfmulti.rows.source import MAIN, Direction
from hfmulti.vocab import Vocab


class LanguagePairCollator:
    """Turns a list of rows into the tensors that `mix.batches` gives for them.

    A row is one of these:

    - a row of a store or a translation dataset, with `ids` or `translation` by language, or monolingual text;
    - `src_ids` and `tgt_ids`, or `src_text` and `tgt_text`;
    - a row of `mix.to_dataset()`, whose `input_ids` and `labels` have their tags already.

    Its direction is its `src_lang` and `tgt_lang`, else `src` and `tgt`, else its two languages in their order. Rows
    with a source alone give a batch without labels. Text over a maximum length is cut, and its tags are kept.
    With `noise`, monolingual rows and token blocks are denoising rows. `options` are the fields of `Shape`.
    """

    def __init__(
        self,
        vocab: Vocab,
        src: str | None = None,
        tgt: str | None = None,
        *,
        max_source_length: int | None = None,
        max_target_length: int | None = None,
        noise: Noise | Mapping[str, Any] | bool = False,
        seed: int = 0,
        **options: Any,
    ) -> None:
        self.vocab, self.src, self.tgt, self.shape = vocab, src, tgt, Shape.given(options)
        self.limits = [
            checks.optional_whole_number("max_source_length", max_source_length),
            checks.optional_whole_number("max_target_length", max_target_length),
        ]
        self.noise = None if noise is False or noise is None else Noise.given(noise)
        self.seed, self.epoch = checks.whole_number("seed", seed, minimum=0), 0
        if self.shape.with_indices:
            raise HfmultiError("with_indices needs a mix: a collator cannot know where its rows came from.")
        self._numbers: dict[Way, int] = {}  # every direction met so far
        self._collators: dict[bool, Collator] = {}

    def __call__(self, rows: Sequence[Row]) -> Batch:
        if not rows:
            raise HfmultiError("A batch needs at least one row.")
        if self.noise:
            rows = list(map(self._marked, rows))
        if not isinstance(rows[0], Mapping):
            raise HfmultiError(f"A row must be a dict, not {type(rows[0]).__name__}. Token blocks need noise=True.")
        if "input_ids" in rows[0]:
            return self._laid_out(rows)
        directions = [direction_of(row, self.src, self.tgt) for row in rows]
        selection = new_selection(len(rows), self.shape.with_alignments)
        selection[:, SOURCE], selection[:, ROW] = self._number(directions), np.arange(len(rows))
        inputs = [side_of(row, "src", direction[1]) for row, direction in zip(rows, directions, strict=True)]
        labels = [side_of(row, "tgt", direction[2]) for row, direction in zip(rows, directions, strict=True)]
        labelled = any(label is not None for label in labels)
        memory = [self._place(selection, INPUT, inputs, [direction[1] for direction in directions])]
        if labelled:
            memory.append(self._place(selection, LABEL, labels, [direction[2] for direction in directions]))
        if self.shape.with_alignments:
            links = [links_of(row, direction[1]) for row, direction in zip(rows, directions, strict=True)]
            memory.append(self._place(selection, LINKS, links))
        collator = self._collator(labelled)
        if any(self.limits):
            lengths = lengths_of(selection)
            np.minimum(lengths, collator.framing.room(self.limits)[selection[:, SOURCE]], out=lengths)
        if self.noise and labelled:
            memory.append(self._add_noise(self.noise, selection, directions, collator.framing.room(self.limits)))
        return collator(selection)

    def set_epoch(self, epoch: int) -> None:
        """Gives new noise to batches that hold the same rows in each epoch."""
        self.epoch = checks.whole_number("epoch", epoch, minimum=0)

    def _marked(self, row: Row | Sequence[int]) -> Row:
        """With noise, a block or a monolingual row becomes a pair of itself and itself."""
        if not isinstance(row, Mapping):
            row = {"ids": row}
        elif "input_ids" in row:
            if "labels" in row or "source" in row:  # a mix has laid it out
                return row
            row = {"ids": row["input_ids"], "src_lang": row.get("src_lang")}
        if not is_text_alone(row):
            return row
        language = direction_of(row, self.src, self.tgt)[1]
        category, text = row.get("category") or MAIN, side_of(row, "src", language)
        if text is not None and not isinstance(text, str) and len(text) and text[-1] == self.vocab.eos_id:
            text = text[:-1]  # the layout ends the last sentence
        category = category if task_of(category) == "dae" else "mono_dae"
        return {"category": category, "src_lang": language, "tgt_lang": language, "src_ids": text, "tgt_ids": text}

    def _add_noise(self, noise: Noise, selection: Selection, directions: Sequence[Way], room: Ints) -> object:
        """A collator knows neither a row's index nor its pass. The batch's text stands for both."""
        groups: dict[str, list[int]] = {}
        for line, (category, src, tgt) in enumerate(directions):
            if task_of(category) == "dae" and src == tgt:
                groups.setdefault(src, []).append(line)
        memory, text = [], xxh3_64_intdigest(gather(selection, LABEL)[0].tobytes())
        for language, lines in groups.items():
            part, vocab = selection[lines], self.vocab.for_language(language)
            noise.check(vocab)
            part[:, INPUT + LENGTH] = np.minimum(noise.longest(part[:, LABEL + LENGTH]), room[part[:, SOURCE], 0])
            memory.append(noise.fill(part, vocab, key_of(self.seed, self.epoch, language, text)))
            selection[lines] = part
        return memory

    def _number(self, directions: list[Way]) -> list[int]:
        for direction in set(directions) - self._numbers.keys():
            Framing(self.vocab, self.shape.layout, [Direction(*direction)], False)  # a bad one is not kept
            self._numbers[direction] = len(self._numbers)
            self._collators.clear()
        return [self._numbers[direction] for direction in directions]

    def _collator(self, labelled: bool) -> Collator:
        if labelled not in self._collators:
            directions = [Direction(*direction) for direction in self._numbers]
            framing = Framing(self.vocab, self.shape.layout, directions, labelled)
            self._collators[labelled] = Collator(framing, self.shape, [False] * len(directions))
        return self._collators[labelled]

    def _place(
        self, selection: Selection, span: int, sides: Sequence[Side], languages: Sequence[str | None] = ()
    ) -> object:
        """Point one span of each row at its ids, encoding text a language at a time. Returns the ids' memory."""
        kinds = set(map(type, sides))
        if type(None) in kinds:
            row = next(number for number, side in enumerate(sides) if side is None)
            raise HfmultiError(f"Row {row} of the batch has no {'source' if span == INPUT else 'target'}.")
        groups: dict[str | None, list[int]] = {}
        for line, side in enumerate(sides) if str in kinds else ():
            groups.setdefault(languages[line] if isinstance(side, str) else None, []).append(line)
        memory = []
        for language, lines in (groups or {None: list(range(len(sides)))}).items():
            own = [sides[line] for line in lines]
            if language is None:
                values, offsets = flattened(own)
            else:
                values, offsets = list_buffers(self.vocab.encode(pa.array(own, pa.string()), language=language))
            selection[lines, span : span + 2] = spans_of(values, offsets)
            memory.append(values)
        return memory

    def _laid_out(self, rows: Sequence[Row]) -> Batch:
        """The tags are part of the ids here, so all that is left is to pad, and to start the decoder."""
        if any(self.limits) or self.shape.with_languages or self.shape.with_alignments:
            raise HfmultiError("Rows that have their tags already can only be padded. Give the collator bare rows.")
        labelled = "labels" in rows[0]
        selection = new_selection(len(rows))
        memory = [self._place(selection, INPUT, [row["input_ids"] for row in rows])]
        if labelled:
            memory.append(self._place(selection, LABEL, [row["labels"] for row in rows]))
        bare = Layout("x", "y", "<pad>")
        framing = Framing(self.vocab, bare, [Direction(MAIN, "x", "y" if labelled else None)], labelled)
        batch = Collator(framing, replace(self.shape, layout=bare))(selection)
        if labelled:
            labels, lengths = batch["labels"].numpy(), selection[:, LABEL + LENGTH]
            firsts = (labels.shape[1] - lengths) * self.shape.left_pad_target
            starts = self._starts(rows, labels, firsts, lengths)
            batch["decoder_input_ids"][np.arange(len(rows)), firsts] = torch.from_numpy(starts)
        return batch

    def _starts(self, rows: Sequence[Row], labels: Ints, firsts: Ints, lengths: Ints) -> Ints:
        """From the rows' languages, or where Trainer has dropped those, from the layout and the labels alone."""
        if rows[0].get("tgt_lang"):
            own = (row.get("source", "").rpartition(":")[0] or MAIN for row in rows)
            numbers = self._number([(c, r["src_lang"], r["tgt_lang"]) for c, r in zip(own, rows, strict=True)])
            return self._collator(True).framing.starts[numbers]
        choice = self.shape.layout
        categories = {MAIN, *choice} if isinstance(choice, Mapping) else {MAIN}
        layout, *others = (layout_for(choice, category, self.vocab.family) for category in categories)
        if all(other.start == layout.start != "T" for other in others):
            if layout.start not in ("S", "T"):
                framing = Framing(self.vocab, Layout("x", "y", layout.start), [Direction(MAIN, "x", "y")])
                return framing.starts.repeat(len(rows))
            if layout.labels.split()[-1] == layout.start:
                return labels[np.arange(len(rows)), firsts + lengths - 1]
        raise HfmultiError("This layout needs each row's languages. In Trainer, set remove_unused_columns=False.")

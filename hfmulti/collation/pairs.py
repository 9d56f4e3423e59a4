"""A collator for plain `DataLoader`s and the unmodified Trainer, on the batches' own kernel."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import torch

from hfmulti import checks
from hfmulti.arrays import list_buffers, offsets_of
from hfmulti.collation.collator import Batch, Collator, Shape
from hfmulti.collation.framing import Framing
from hfmulti.collation.layouts import Layout, layout_for
from hfmulti.errors import HfmultiError
from hfmulti.rows.selection import (
    INPUT,
    LABEL,
    LENGTH,
    LINKS,
    ROW,
    SOURCE,
    Ints,
    Selection,
    lengths_of,
    new_selection,
    spans_of,
)
from hfmulti.rows.source import MAIN, Direction
from hfmulti.vocab import Vocab

Row: TypeAlias = Mapping[str, Any]
Side: TypeAlias = str | Sequence[int] | None


class LanguagePairCollator:
    """Turns a list of rows into the tensors that `mix.batches` gives for them.

    A row is one of these:

    - a row of a store or a translation dataset, with `ids` or `translation` by language, or monolingual text;
    - `src_ids` and `tgt_ids`, or `src_text` and `tgt_text`;
    - a row of `mix.to_dataset()`, whose `input_ids` and `labels` have their tags already.

    Its direction is its `src_lang` and `tgt_lang`, else `src` and `tgt`, else its two languages in their order. Rows
    with a source alone give a batch without labels. Text over a maximum length is cut, and its tags are kept.
    `options` are the fields of `Shape`.
    """

    def __init__(
        self,
        vocab: Vocab,
        src: str | None = None,
        tgt: str | None = None,
        *,
        max_source_length: int | None = None,
        max_target_length: int | None = None,
        **options: Any,
    ) -> None:
        self.vocab, self.src, self.tgt, self.shape = vocab, src, tgt, Shape.given(options)
        self.limits = [
            checks.optional_whole_number("max_source_length", max_source_length),
            checks.optional_whole_number("max_target_length", max_target_length),
        ]
        if self.shape.with_indices:
            raise HfmultiError("with_indices needs a mix: a collator cannot know where its rows came from.")
        self._numbers: dict[tuple[str, str, str | None], int] = {}  # every direction met so far
        self._collators: dict[bool, Collator] = {}

    def __call__(self, rows: Sequence[Row]) -> Batch:
        if not rows:
            raise HfmultiError("A batch needs at least one row.")
        if "input_ids" in rows[0]:
            return self._laid_out(rows)
        directions = [self._direction(row) for row in rows]
        selection = new_selection(len(rows), self.shape.with_alignments)
        selection[:, SOURCE], selection[:, ROW] = self._number(directions), np.arange(len(rows))
        inputs = [_side(row, "src", direction[1]) for row, direction in zip(rows, directions, strict=True)]
        labels = [_side(row, "tgt", direction[2]) for row, direction in zip(rows, directions, strict=True)]
        labelled = any(label is not None for label in labels)
        memory = [self._place(selection, INPUT, inputs, [direction[1] for direction in directions])]
        if labelled:
            memory.append(self._place(selection, LABEL, labels, [direction[2] for direction in directions]))
        if self.shape.with_alignments:
            links = [_links(row, direction[1]) for row, direction in zip(rows, directions, strict=True)]
            memory.append(self._place(selection, LINKS, links))
        collator = self._collator(labelled)
        if any(self.limits):
            lengths = lengths_of(selection)
            np.minimum(lengths, collator.framing.room(self.limits)[selection[:, SOURCE]], out=lengths)
        return collator(selection)

    def _direction(self, row: Row) -> tuple[str, str, str | None]:
        src, tgt = row.get("src_lang") or self.src, row.get("tgt_lang") or self.tgt
        if src is None or tgt is None:
            sides = row.get("translation") or row.get("ids")
            present = [code for code, side in sides.items() if side is not None] if isinstance(sides, Mapping) else []
            others = [code for code in present if code not in (src, tgt)]
            if len(others) > (src is None) + (tgt is None) or (src is None and not others):
                raise HfmultiError(
                    f"The direction of a row with {', '.join(present or row) or 'no columns'} is not clear: "
                    "give src= and tgt=. Trainer drops a row's own columns unless remove_unused_columns=False."
                )
            src = src or others.pop(0)
            tgt = tgt or next(iter(others), None)
        return row.get("category", MAIN), src, tgt

    def _number(self, directions: list[tuple[str, str, str | None]]) -> list[int]:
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
                values, offsets = _flattened(own)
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
            categories = (row.get("source", "").rpartition(":")[0] or MAIN for row in rows)
            numbers = self._number([(c, r["src_lang"], r["tgt_lang"]) for c, r in zip(categories, rows, strict=True)])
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


def _side(row: Row, role: str, language: str | None) -> Side:
    for column in (f"{role}_ids", "ids", f"{role}_text", "translation", "text"):
        if (side := row.get(column)) is not None:
            if isinstance(side, dict):
                return side.get(language)
            if role == "src" or column not in ("ids", "text"):  # monolingual rows are a source alone
                return side  # type: ignore[no-any-return]
    return None


def _links(row: Row, src: str) -> Sequence[int]:
    """A store's links are in the order of its languages."""
    links = np.asarray(row["links"] if row.get("links") is not None else [], np.int64).reshape(-1, 2)
    swapped = next(iter(row.get("ids") or [src])) != src
    return (links[:, ::-1] if swapped else links).ravel().tolist()


def _flattened(rows: Sequence[Any]) -> tuple[Ints, Ints]:
    offsets = offsets_of(np.fromiter(map(len, rows), np.int64, len(rows)))
    if isinstance(rows[0], list | tuple):
        return np.fromiter(chain.from_iterable(rows), np.int64, offsets[-1]), offsets
    return np.concatenate(rows).astype(np.int64, copy=False).reshape(offsets[-1]), offsets

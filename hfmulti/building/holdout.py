"""Cutting a validation split from training data: the distinct, clean rows whose seeded hashes are the smallest."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from hfmulti.building.lots import Lot
from hfmulti.building.scratch import once
from hfmulti.building.staging import Job
from hfmulti.building.workers import Workers
from hfmulti.clean import Cleaner
from hfmulti.clean.rules import KEPT
from hfmulti.clean.sides import hashes, identities

GIVEN = "given evaluation"


def hold_out(job: Job, lots: Sequence[Lot], workers: Workers) -> list[Lot]:
    """These training lots less the chosen rows, and validation lots of those rows. No corpus gives more than half."""
    best: dict[str, dict[int, tuple[int, int]]] = {}  # by corpus: for each hash, the first lot and row that have it
    units = [partial(_candidates, job, lot) for lot in lots]
    for index, candidates in workers.each("Choosing validation rows", units, [lot.size for lot in lots]):
        known = best.get(lots[index].corpus, {})
        known |= {rank: min((index, row), known.get(rank, (index, row))) for rank, row in candidates}
        best[lots[index].corpus] = dict(sorted(known.items())[: 2 * job.clean.validation])
    held: list[list[int]] = [[] for _ in lots]
    for known in best.values():
        for index, row in list(known.values())[: len(known) // 2]:
            held[index].append(row)
    training = [replace(lot, held_out=tuple(rows) or None) for lot, rows in zip(lots, held, strict=True)]
    return [*training, *(replace(lot, split="validation") for lot in training if lot.held_out)]


def _candidates(job: Job, lot: Lot) -> list[tuple[int, int]]:
    def choose() -> list[tuple[int, int]]:
        cleaner, evaluation = Cleaner(job.clean, lot.languages), job.sentences(GIVEN, lot.languages)
        ranks, rows, start = np.zeros(0, np.uint64), np.zeros(0, np.int64), 0
        for table in lot.tables():
            job.check()
            clean = np.flatnonzero(cleaner(table, evaluation) == KEPT)
            own = hashes(identities(table, lot.languages, loose=job.clean.duplicates == "loose"), job.clean.seed + 1)
            ranks, first = np.unique(np.concatenate([ranks, own[clean]]), return_index=True)
            rows = np.concatenate([rows, start + clean])[first]
            ranks, rows = ranks[: 2 * job.clean.validation], rows[: 2 * job.clean.validation]
            start += len(table)
        return list(zip(ranks.tolist(), rows.tolist(), strict=True))

    return once(job.path(lot.name, "candidates"), list[tuple[int, int]], choose)

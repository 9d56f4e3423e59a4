"""Learn byte-pair merges from weighted words.

`tokenizers` can only be given running text and `sentencepiece` has no minimum frequency, while the counts here are
already gathered and balanced. Weights are whole numbers and ties go to the older pair, so every run gives the same.
"""

import heapq

import numpy as np
from numpy.typing import NDArray

from hfmulti.jit import kernel

NONE = -1
LONGEST_PIECE = 16  # characters
Int32s, Int64s = NDArray[np.int32], NDArray[np.int64]
# Columns of the table of positions, whose rows fill half a cache line, and of the table of pairs.
SYMBOL, BEFORE, AFTER, PAIR, WEIGHT, COUNT = range(6)
TOTAL, OCCURRENCES, FIRST, SYMBOLS = range(4)


def learn_merges(
    symbols: Int32s, joins: NDArray[np.bool_], weights: Int32s, counts: Int32s, alphabet: int, wanted: int, least: int
) -> Int32s:
    """Pairs of symbols, in the order learnt: merge n makes the symbol `alphabet + n`.

    Each position has a symbol, may be joined to the next, and carries its word's weight and count. A pair must be
    counted `least` times.
    """
    positions = np.empty((len(symbols), 6), np.int32)
    index = np.arange(len(symbols), dtype=np.int32)
    positions[:, SYMBOL], positions[:, WEIGHT], positions[:, COUNT] = symbols, weights, counts
    positions[:, PAIR] = 0
    positions[:, AFTER] = np.where(joins, index + 1, NONE)
    positions[:, BEFORE] = np.where(np.roll(joins, 1), index - 1, NONE)
    # One pair of neighbours for each join at first, and two more for each join that a merge uses up.
    most = 3 * int(joins.sum()) + 1
    pairs, mentions = np.zeros((most, 4), np.int64), np.empty((most, 2), np.int32)
    by_symbol = np.flatnonzero(joins)[np.argsort(symbols[joins].astype(np.min_scalar_type(alphabet)), kind="stable")]
    return _merge(positions, by_symbol, pairs, mentions, alphabet, min(wanted, len(symbols)), least)


@kernel
def _merge(
    positions: Int32s, by_symbol: Int64s, pairs: Int64s, mentions: Int32s, alphabet: int, wanted: int, least: int
) -> Int32s:
    """Each round notes the pairs at the positions that changed, takes the heaviest pair, and joins its mentions.

    A pair can only arise in the round that made its younger symbol, so no hash table is needed to find it: `newest`
    holds the latest pair for each older symbol and side. `mentions` chains each pair's positions, stale ones too.
    """
    merges = np.empty((wanted, 2), np.int32)
    lengths = np.ones(alphabet + wanted, np.int32)
    newest = np.zeros((alphabet + wanted, 2), np.int32)
    heap = [(0, 0)]
    changed, n_changed = np.empty(2 * len(by_symbol), np.int64), len(by_symbol)
    for n in range(n_changed):
        changed[n] = by_symbol[n]
    n_pairs, n_mentions, n_merges = 1, 1, 0  # 0 stands for no pair and no mention
    while n_merges < wanted:
        first_new = n_pairs
        for at in changed[:n_changed]:
            after = positions[at, AFTER]
            if after == NONE or positions[at, PAIR]:
                continue
            left, right = positions[at, SYMBOL], positions[after, SYMBOL]
            older, side = (left, 1) if n_merges and left < right else (right, 0)
            pair = newest[older, side]
            if pairs[pair, SYMBOLS] != left << 32 | right or not pair:
                pair = newest[older, side] = n_pairs
                pairs[pair, SYMBOLS] = left << 32 | right
                n_pairs += 1
            positions[at, PAIR] = pair
            pairs[pair, TOTAL] += positions[at, WEIGHT]
            pairs[pair, OCCURRENCES] += positions[at, COUNT]
            mentions[n_mentions, 0], mentions[n_mentions, 1] = at, pairs[pair, FIRST]
            pairs[pair, FIRST] = n_mentions
            n_mentions += 1
        for pair in range(first_new, n_pairs):
            left, right = pairs[pair, SYMBOLS] >> 32, pairs[pair, SYMBOLS] & 0xFFFFFFFF
            if lengths[left] + lengths[right] <= LONGEST_PIECE:
                heapq.heappush(heap, (-pairs[pair, TOTAL], pair))

        while True:  # totals only fall, so an entry that is still right is the heaviest
            total, best = heapq.heappop(heap)
            if not best:
                return merges[:n_merges]
            if pairs[best, OCCURRENCES] >= least:
                if -total == pairs[best, TOTAL]:
                    break
                heapq.heappush(heap, (-pairs[best, TOTAL], best))
        left, right, symbol = pairs[best, SYMBOLS] >> 32, pairs[best, SYMBOLS] & 0xFFFFFFFF, alphabet + n_merges
        merges[n_merges, 0], merges[n_merges, 1], lengths[symbol] = left, right, lengths[left] + lengths[right]
        n_merges += 1

        n_changed, mention = 0, pairs[best, FIRST]
        while mention:
            at, mention = mentions[mention, 0], mentions[mention, 1]
            if positions[at, PAIR] != best:
                continue
            while positions[at, BEFORE] != NONE and positions[positions[at, BEFORE], PAIR] == best:
                at = positions[at, BEFORE]  # a run such as "aaa" is joined from its left, as encoding will do
            while at != NONE and positions[at, PAIR] == best:
                before, gone = positions[at, BEFORE], positions[at, AFTER]
                after = positions[gone, AFTER]
                for place in (before, at, gone):
                    if place != NONE and (after != NONE or place != gone):
                        pairs[positions[place, PAIR], TOTAL] -= positions[place, WEIGHT]
                        pairs[positions[place, PAIR], OCCURRENCES] -= positions[place, COUNT]
                        positions[place, PAIR] = 0
                positions[at, SYMBOL], positions[at, AFTER] = symbol, after
                positions[gone, AFTER] = NONE
                changed[n_changed], changed[n_changed + 1] = at, at if before == NONE else before
                n_changed += 2
                if after != NONE:
                    positions[after, BEFORE] = at
                at = after
    return merges

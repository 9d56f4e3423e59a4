"""Batches in fairseq's shape, beside fairseq's own from the same data-bin and flags."""

import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Bench, Figure

FLAGS = "--sampling-method temperature --sampling-temperature 5 --encoder-langtok src --decoder-langtok"
SIZES = "--max-tokens 4096 --required-batch-size-multiple 1"
SECONDS = 8


def stream(data_bin: str) -> dict[str, float]:
    """Imports are not timed, and tokens are counted inside the loop, as for the peer. Later epochs' planning is."""
    from hfmulti.fairseq import load

    start = time.perf_counter()
    batches = iter(load(f"{FLAGS} {SIZES}", data=Path(data_bin)).train.batches(epochs=None))
    next(batches)
    first, real, cells = time.perf_counter(), 0, 0
    for batch in batches:
        inputs = batch["net_input"]
        real += int(inputs["src_lengths"].sum()) + batch["ntokens"]
        cells += inputs["src_tokens"].numel() + batch["target"].numel()
        if (seconds := time.perf_counter() - first) > SECONDS:
            break
    return {"first_batch_s": first - start, "real_tokens_per_s": real / seconds, "padding_efficiency": real / cells}


def run(bench: Bench) -> Iterator[Figure]:
    bench.fresh(stream, bench.data_bin)  # fills the cache of compiled code
    both = (
        bench.fresh(stream, bench.data_bin),
        bench.peer("fairseq", "time_fairseq_batches.py", bench.data_bin, "--seconds", 10),
    )
    ours, theirs = (each["real_tokens_per_s"] / 1e6 for each in both)
    yield Figure("real tokens from a data-bin", "M/s", ours, "fairseq", theirs)
    ours, theirs = (each["first_batch_s"] for each in both)
    yield Figure("data-bin to first batch", "s", ours, "fairseq", theirs, True)
    ours, theirs = (100 - 100 * each["padding_efficiency"] for each in both)
    yield Figure("padding", "%", ours, "fairseq", theirs, True)

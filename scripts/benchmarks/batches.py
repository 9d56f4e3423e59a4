"""Batches at temperature 5 and 4,096 tokens, in one process, beside the stock stack, fairseq and fairseq2."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from benchmarks.harness import SCRIPTS, Bench, Figure


def throughput(batches: Iterable[Any], seconds: float = 4) -> dict[str, float]:
    """Counted inside the timed loop, as for the peers. Planning every later window is timed too."""
    import numpy as np

    stream = iter(batches)
    next(stream)
    start, real, cells = time.perf_counter(), 0, 0
    for batch in stream:
        mask, labels = batch["attention_mask"].numpy(), batch["labels"].numpy()
        real += int(mask.sum()) + int(np.count_nonzero(labels != -100))
        cells += mask.size + labels.size
        if time.perf_counter() - start > seconds:
            break
    return {"tokens_per_s": real / (time.perf_counter() - start), "real_share": real / cells}


def first_batch(store: str) -> dict[str, float]:
    """Like the peers' scripts, this imports its modules first; `with_imports` starts after torch's alone."""
    import torch  # noqa: F401

    before_imports = time.perf_counter()
    from hfmulti import Batches, load  # noqa: F401

    start = time.perf_counter()
    next(iter(load(store).mix(temperature=5, seed=1).batches(max_tokens=4096)))
    return {"seconds": time.perf_counter() - start, "with_imports": time.perf_counter() - before_imports}


def stream(store: str) -> dict[str, float]:
    import hfmulti

    mix = hfmulti.load(store).mix(temperature=5, seed=1)
    epoch = mix.batches(max_tokens=4096, with_indices=True)
    counts = [Counter((batch["source"] << 40 | batch["index"]).tolist()).values() for batch in epoch]
    copies = sum(n for batch in counts for n in batch if n > 1) / len(mix)
    return throughput(mix.batches(max_tokens=4096, epochs=None), 8) | {"copies": copies, "rows": len(mix) / len(counts)}


def run(bench: Bench) -> Iterator[Figure]:
    ours = bench.fresh(stream, bench.store)  # this also fills the cache of compiled code
    first, speed = bench.fresh(first_batch, bench.store), ours["tokens_per_s"] / 1e6
    tokenizer, stock = bench.xlmr("tokenizer.json"), bench.work / "stock"
    if not stock.exists():
        bench.peer(None, "hf_stock.py", "build", bench.moses, stock, tokenizer)
    plain = bench.peer(None, "hf_stock.py", "batches", stock, tokenizer)
    grouped = bench.peer(None, "hf_stock.py", "batches", stock, tokenizer, "--grouped")
    yield Figure("`load` to first batch", "s", first["seconds"], "stock stack", plain["first_batch_s"], True)
    yield Figure("the same, with our imports", "s", first["with_imports"], "stock stack", plain["first_batch_s"], True)
    yield Figure("real tokens", "M/s", speed, "stock stack", plain["tokens_per_s"] / 1e6)
    yield Figure("real tokens", "M/s", speed, "stock stack, grouped", grouped["tokens_per_s"] / 1e6)

    fairseq = bench.peer("fairseq", "time_fairseq_batches.py", bench.data_bin, "--seconds", 10)
    script = SCRIPTS / "benchmarks/peers/fairseq_copies.py"
    fairseq |= bench.peer("fairseq", script, bench.shared / "peers", bench.data_bin)
    yield Figure("real tokens", "M/s", speed, "fairseq", fairseq["real_tokens_per_s"] / 1e6)
    wasted = 100 - 100 * ours["real_share"], 100 - 100 * fairseq["padding_efficiency"]
    yield Figure("padding", "%", wasted[0], "fairseq", wasted[1], True)
    yield Figure("rows a batch", "", ours["rows"], "fairseq", fairseq["rows"])
    yield Figure("rows with a copy in their batch", "%", 100 * ours["copies"], "fairseq", 100 * fairseq["copies"], True)

    fairseq2 = bench.peer("fairseq2", "fairseq2_batches.py", bench.moses, bench.xlmr("sentencepiece.bpe.model"))
    yield Figure("real tokens", "M/s", speed, "fairseq2", fairseq2["tokens_per_s"] / 1e6)

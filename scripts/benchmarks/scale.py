"""Opening, resuming and streaming large stores, warm and cold, beside the small corpus; and 2,000 directions.

The large stores are those of the topic `building`, for the sizes in HFMULTI_BENCH_PAIRS. Linux only.
"""

import os
import re
import resource
import time
from collections.abc import Iterator
from itertools import combinations, islice
from pathlib import Path

from benchmarks.batches import throughput
from benchmarks.building import generated
from benchmarks.harness import Bench, Figure


def private_megabytes(process: int | str = "self") -> float:
    """Memory that no file backs and no other process shares."""
    return int(re.findall(r"Private_Dirty:\s*(\d+)", Path(f"/proc/{process}/smaps_rollup").read_text())[0]) / 1024


def opened(store: str, resume: str = "") -> dict[str, float]:
    from hfmulti import Batches, load  # noqa: F401

    start = time.perf_counter()
    batches = load(store).mix(temperature=5).batches(epochs=None)
    if resume:
        batches.load_state_dict(batches.state_dict() | {"position": 3_000_000_000})  # about step ten million
    next(iter(batches))
    first = time.perf_counter() - start
    return {"first": first, "speed": throughput(batches, 5)["tokens_per_s"] / 1e6, "private": private_megabytes()}


def with_workers(store: str) -> dict[str, float]:
    import multiprocessing

    from torch.utils.data import DataLoader

    import hfmulti

    loader = iter(DataLoader(hfmulti.load(store).mix(temperature=5).batches(epochs=None), None, num_workers=8))
    speed = throughput(loader, 6)["tokens_per_s"] / 1e6
    return {"speed": speed, "private": max(private_megabytes(child.pid) for child in multiprocessing.active_children())}


def with_few_files(store: str) -> dict[str, float]:
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))
    from hfmulti import Batches, load  # noqa: F401

    start = time.perf_counter()
    mix = load(store).mix(directions="both", temperature=5)
    next(iter(mix.batches()))
    return {"first": time.perf_counter() - start, "directions": len(mix.sources)}


def evict(store: Path) -> None:
    os.sync()
    for path in filter(Path.is_file, store.rglob("*")):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def thousand_pairs(bench: Bench) -> Path:
    import hfmulti

    raw, lines = bench.work / "thousand-pairs", (bench.moses / "train.en-ja.en").read_text().splitlines(keepends=True)
    raw.mkdir(exist_ok=True)
    codes = [f"q{first}{second}" for first in "ab" for second in "abcdefghijklmnopqrstuvwxyz"]  # for private use
    for number, pair in enumerate(islice(combinations(codes, 2), 1000)):
        for side, code in enumerate(pair):
            (raw / f"train.{'-'.join(pair)}.{code}").write_text("".join(lines[40 * number + side :][:400]))
    return hfmulti.build(raw, bench.work / "store-pairs", vocab_size=4000, overwrite=True, progress=False).store.folder


def run(bench: Bench) -> Iterator[Figure]:
    import hfmulti

    bench.fresh(opened, bench.store)  # so that compiling is not timed
    small, small_resumed = bench.fresh(opened, bench.store), bench.fresh(opened, bench.store, "resume")
    small_workers = bench.fresh(with_workers, bench.store)
    for pairs in (int(float(size)) for size in os.environ.get("HFMULTI_BENCH_PAIRS", "1e6").split(",")):
        store = bench.work / f"store-{pairs}"
        if not store.exists():
            hfmulti.build(generated(bench.work / f"generated-{pairs}", pairs), store, progress=False)
        evict(store)
        cold = bench.fresh(opened, store)
        for path in store.rglob("*.arrow"):
            path.read_bytes()
        warm, resumed = bench.fresh(opened, store), bench.fresh(opened, store, "resume")
        workers, beside = bench.fresh(with_workers, store), "the small corpus"
        yield Figure(f"{pairs:,} pairs: `load` to first batch", "s", warm["first"], beside, small["first"], True)
        yield Figure("resume to first batch", "s", resumed["first"], beside, small_resumed["first"], True)
        yield Figure("real tokens", "M/s", warm["speed"], beside, small["speed"])
        yield Figure("private memory", "MB", warm["private"], beside, small["private"], True)
        yield Figure("that of each of 8 workers", "MB", workers["private"], beside, small_workers["private"], True)
        yield Figure("real tokens through them", "M/s", workers["speed"], beside, small_workers["speed"])
        yield Figure("evicted from the page cache: first batch", "s", cold["first"])
        yield Figure("and its real tokens", "M/s", cold["speed"])
    many = bench.fresh(with_few_files, thousand_pairs(bench))
    yield Figure(f"{many['directions']:,} directions, 1,024 open files: first batch", "s", many["first"])

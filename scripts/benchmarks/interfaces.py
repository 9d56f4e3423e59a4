"""Each way in, on ten rows and on short and long text that nothing was tuned on; and a first run, uncompiled.

The text is OpenNMT's sample of WMT news and proceedings, in `corpora/formats/moses`. Long rows are twenty lines joined.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from benchmarks.batches import throughput
from benchmarks.harness import Bench, Figure

CORPORA = {"ten rows": (10, 1), "10,000 sentences": (10_000, 1), "500 long rows": (10_000, 20)}
FIRST_RUN = "import sys, hfmulti; next(iter(hfmulti.build(*sys.argv[1:], progress=False).mix().batches()))"


def seconds(job: Callable[[], Any]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def ways_in(raw: str) -> list[tuple[str, str, float]]:
    """Imports are left out, except on the command line. Loading compiled code falls to the first step that needs it."""
    import datasets
    import transformers
    from torch.utils.data import DataLoader

    import hfmulti
    from hfmulti import MultilingualTrainer, building, fairseq, load_dataset, new_model  # noqa: F401

    datasets.disable_progress_bars()
    with tempfile.TemporaryDirectory() as name:
        folder, figures = Path(name), []

        def timed(what: str, job: Callable[[], Any]) -> None:
            figures.append((what, "s", seconds(job)))

        def rate(what: str, batches: Any) -> None:
            figures.append((what, "M tokens/s", throughput(batches, 1)["tokens_per_s"] / 1e6))

        command = [sys.executable, "-m", "hfmulti", "build", raw, folder / "other", "--vocab-size", "8000"]
        timed("`build`", lambda: hfmulti.build(raw, folder / "store", vocab_size=8000, progress=False))
        timed("`hfmulti build`", lambda: subprocess.run(command, check=True, capture_output=True))
        timed("`load_dataset` on the files", lambda: load_dataset(raw, "en-de", cache_dir=folder / "cache"))
        timed("`load` to first batch", lambda: next(iter(hfmulti.load(folder / "store").mix().batches())))
        corpora = hfmulti.load(folder / "store")
        mix = corpora.mix(directions="both")
        rate("batches", mix.batches(epochs=None))
        rate("through a `DataLoader` with 2 workers", DataLoader(mix.batches(epochs=None), None, num_workers=2))
        rows = corpora.store.table("en-de", columns=["translation"]).to_pylist()
        collate = hfmulti.LanguagePairCollator(corpora.vocab, "en", "de")
        rate("collator on text", (collate(rows[at % len(rows) :][:64]) for at in range(0, 10**9, 64)))

        fairseq.export_data_bin(corpora, folder / "bin")
        flags = "--lang-pairs en-de --max-tokens 4096 --max-source-positions 4096 --max-target-positions 4096"
        timed(
            "fairseq's flags to first batch",
            lambda: next(iter(fairseq.load(flags, data=folder / "bin").train.batches())),
        )
        model = new_model(corpora.vocab, width=32, layers=1, max_position_embeddings=4096)
        args = transformers.Seq2SeqTrainingArguments(name, max_steps=1, save_strategy="no", disable_tqdm=True)
        timed(
            "Trainer, to the end of a tiny model's first step",
            lambda: MultilingualTrainer(model, args, None, mix).train(),
        )
    return figures


def written(bench: Bench, lines: int, joined: int) -> Path:
    (raw := bench.work / f"untuned-{lines}-{joined}").mkdir(parents=True, exist_ok=True)
    for side, code in (("src", "en"), ("tgt", "de")):
        text = (bench.shared / f"corpora/formats/moses/{side}-train.txt").read_bytes().split(b"\n")[:lines]
        rows = (b" ".join(text[at : at + joined]) for at in range(0, lines, joined))
        (raw / f"train.en-de.{code}").write_bytes(b"\n".join(rows))
    return raw


def whole_process(raw: Path, store: Path, **environment: str) -> float:
    shutil.rmtree(store, ignore_errors=True)
    command = [sys.executable, "-c", FIRST_RUN, raw, store]
    return seconds(lambda: subprocess.run(command, check=True, env=os.environ | environment))


def run(bench: Bench) -> Iterator[Figure]:
    raw, store = written(bench, 10_000, 1), bench.work / "first-run"
    with tempfile.TemporaryDirectory() as cache:
        for which in ("first", "second"):
            taken = whole_process(raw, store, NUMBA_CACHE_DIR=cache)
            yield Figure(f"a process that builds and takes a batch: {which} run after installing", "s", taken)
    bench.fresh(ways_in, raw)  # so that compiling is not timed
    for corpus, shape in CORPORA.items():
        for what, unit, figure in bench.fresh(ways_in, written(bench, *shape)):
            yield Figure(f"{corpus}: {what}", unit, figure)

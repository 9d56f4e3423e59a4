"""How long commands take, from starting the process to its end. They have no peers."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator

from benchmarks.harness import XLMR, Bench, Figure


def seconds(*arguments: object, runs: int = 5) -> float:
    """The median, after one run that fills the caches."""
    command, times = [sys.executable, "-m", "hfmulti", *map(str, arguments)], []
    for _ in range(1 + runs):
        start = time.perf_counter()
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def run(bench: Bench) -> Iterator[Figure]:
    import hfmulti

    store = bench.work / "whole-store"
    hfmulti.build(bench.shared / "corpora/mix", store, tokenizer=XLMR, overwrite=True, progress=False)
    commands = {
        "`hfmulti --help`": ["--help"],
        "`hfmulti inspect`, all of `corpora/mix`": ["inspect", store, "-T", 5],
        "The same with `--html`": ["inspect", store, "-T", 5, "--html", bench.work / "report.html"],
        "`hfmulti export`, an epoch of its main pairs": ["export", store, "--tag", ">>{tgt}<<", "-o", os.devnull],
    }
    for what, arguments in commands.items():
        yield Figure(what, "s", seconds(*arguments), lower_is_better=True)

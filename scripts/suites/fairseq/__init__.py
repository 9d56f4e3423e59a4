"""fairseq's multilingual task: each JSON file is a list of options and what fairseq made of them.

A case gives an outcome for each dictionary, field of a dataset, batch and field of an epoch in it.
"""

import json
import warnings
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path

from hfmulti import HfmultiError
from suites import Outcome
from suites.fairseq import monolingual, sampling, translation
from suites.fairseq.cases import Case, Replay, because

REPLAYS: dict[str, Replay] = {
    "dictionary": translation.dictionary,
    "vocab": translation.vocab,
    "batches": translation.batches,
    "batch_by_size": translation.batch_by_size,
    "quirks": translation.quirk,
    "sampling": sampling.epochs,
    "token_blocks": monolingual.token_blocks,
    "denoising": monolingual.denoising,
}


def run(folder: Path) -> Iterator[Outcome]:
    for file in sorted(folder.glob("*.json")):
        if file.stem not in REPLAYS:
            yield Outcome(file.name, mismatch="this kind of case is unknown")
            continue
        for case in json.loads(file.read_bytes()):
            with chdir(folder), warnings.catch_warnings(action="ignore"):
                outcomes = _judge(REPLAYS[file.stem], case)
            yield from (Outcome(f"{file.stem}/{case['name']} {o.case}", o.mismatch[:400], o.skipped) for o in outcomes)


def _judge(replay: Replay, case: Case) -> list[Outcome]:
    fails = isinstance(case["expected"], dict) and "error" in case["expected"]
    if fails and case.get("known_bug"):
        return [because("", *case["known_bug"])]
    try:
        outcomes = list(replay(case["options"], {} if fails else case["expected"], case))
    except HfmultiError as error:
        return [Outcome("", "" if fails else f"refused: {error}")]
    except Exception as error:  # a crash is never the right way to refuse
        outcomes = [Outcome("", f"crashed with {error!r}")]
    return [Outcome("", f"was not refused, as by fairseq: {case['expected']}")] if fails else outcomes

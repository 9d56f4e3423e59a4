"""Shards, ratios and sizes, epoch by epoch."""

import math
from collections.abc import Iterator
from typing import Any

from hfmulti import fairseq
from suites import Outcome, compare
from suites.fairseq.cases import Case, because, drawn_at_random, subset_of

COUNTS = ("virtual_size", "virtual_sizes", "length", "drawn")
RATIOS = ("ratios", "probabilities")


def epochs(options: Case, expected: Case, case: Case) -> Iterator[Outcome]:
    subset, bugs = subset_of(options), case.get("known_bug", [])
    subset.epoch(1)
    if not expected:
        return
    yield compare("keys", subset.keys, expected.get("keys") or list(expected["num_shards"]))
    yield compare("num_shards", subset.num_shards, expected["num_shards"])
    seen: dict[str, set[str]] = {key: set() for key in subset.keys}
    for theirs in expected["epochs"]:
        what = f"epoch {theirs['epoch']}"
        if "error" in theirs:
            yield because(what, *bugs) if bugs else Outcome(what, f"was not refused: {theirs}")
            continue
        for key, folder in zip(subset.keys, theirs["dirs"], strict=True):
            seen[key].add(folder)
        guessed = any(len(seen[key]) < shards for key, shards in expected["num_shards"].items())
        spoilt, own = _spoilt(subset, theirs, bugs, guessed), subset
        if "ratios" in spoilt:  # what follows from the ratios can still be checked, by handing fairseq's over
            own = subset_of(options | {"sampling_weights": dict(zip(subset.keys, theirs["ratios"], strict=True))})
        ours = _epoch(own, theirs["epoch"])
        for name, value in theirs.items():
            if name in spoilt and value is not None:
                yield because(f"{what} {name}", spoilt[name])
            elif name not in ("epoch", "v2020", "known_bug") and value is not None:
                yield from _field(f"{what} {name}", name, ours, theirs, subset)


def _spoilt(subset: fairseq.Subset, theirs: Case, bugs: list[str], guessed: bool) -> dict[str, str]:
    """The fields that a bug affects, and that bug."""
    flags, spoilt = subset.flags, {}
    concatenated = theirs["ratios"] is None
    # The table's `shard_sizes_depend_on_history`: until fairseq has loaded a shard, it guesses its size.
    if guessed or "shard_sizes_misfiled" in bugs:
        tempered = flags.sampling_method == "temperature" and theirs["sizes_for_ratios"] is not None
        bug = "shard_sizes_depend_on_history" if guessed else "shard_sizes_misfiled"
        spoilt |= dict.fromkeys(("sizes_for_ratios", *(RATIOS if tempered else ())), bug)
    if "shard_switch_lags" in bugs and (theirs["epoch"] - 1) * flags.virtual_epoch_size >= _first_round(subset):
        fixed = flags.virtual_data_size and not concatenated
        spoilt |= dict.fromkeys(("dirs", "loaded_sizes", *(() if fixed else COUNTS)), "shard_switch_lags")
    if "concat_ignores_virtual_size" in bugs:
        spoilt |= dict.fromkeys(COUNTS, "concat_ignores_virtual_size")
    if not concatenated and not flags.virtual_data_size and _rounded_down(theirs):
        spoilt |= dict.fromkeys(COUNTS, "virtual_size_rounds_down")
    return spoilt


def _first_round(subset: fairseq.Subset) -> int:
    return sum(subset.epoch(1).virtual_sizes)


def _rounded_down(theirs: Case) -> bool:
    """Whether the recorded ratios give, but for float error, one row more than the recorded size."""
    sizes, ratios = theirs["loaded_sizes"], theirs["ratios"]
    largest = ratios[sizes.index(max(sizes))]
    return bool(largest) and math.isclose(max(sizes) * sum(ratios) / largest, theirs["virtual_size"] + 1, rel_tol=1e-12)


def _epoch(subset: fairseq.Subset, number: int) -> Case:
    """The length and the rows are taken from the stream itself."""
    epoch, drawn = subset.epoch(number), {source.name: list[int]() for source in subset.sources}
    for table in subset.mix.tables(number - 1, text=False):
        for name, index in zip(table["source"].to_pylist(), table["index"].to_pylist(), strict=True):
            drawn[name].append(index)
    return {
        "dirs": [folder.as_posix() for folder in epoch.folders],
        "loaded_sizes": epoch.loaded_sizes,
        "sizes_for_ratios": epoch.sizes,
        "probabilities": epoch.probabilities,
        "virtual_size": sum(epoch.virtual_sizes),
        "virtual_sizes": epoch.virtual_sizes,
        "length": sum(map(len, drawn.values())),
        "drawn": [sorted(rows) for rows in drawn.values() if rows],
    }


def _field(what: str, name: str, ours: Case, theirs: Case, subset: fairseq.Subset) -> Iterator[Outcome]:
    value: Any = theirs[name]
    if name in RATIOS:
        shares = [ratio / sum(value) for ratio in value]
        close = all(abs(a - b) < 1e-9 for a, b in zip(ours["probabilities"], shares, strict=True))
        yield Outcome(what, "" if close else f"expected {shares}, got {ours['probabilities']}")
    elif name == "virtual_sizes" and theirs["probabilities"]:
        floors = [int(theirs["virtual_size"] * share) for share in theirs["probabilities"]]
        within = all(0 <= own - floor <= 1 for own, floor in zip(ours[name], floors, strict=True))
        yield Outcome(what, "" if within else f"expected {floors} and a remainder, got {ours[name]}")
        if floors != value:
            yield drawn_at_random(f"{what}, the remainder")
    elif name == "batches_unshuffled" or (name == "drawn" and (theirs["ratios"] or _is_cut(subset, theirs))):
        yield drawn_at_random(what)
    else:
        yield compare(what, ours.get(name), [sorted(rows) for rows in value] if name == "drawn" else value)


def _is_cut(subset: fairseq.Subset, theirs: Case) -> bool:
    return bool((subset.flags.virtual_epoch_size or math.inf) < theirs["virtual_size"])

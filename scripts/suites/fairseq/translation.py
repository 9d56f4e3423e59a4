"""Dictionaries, language tokens, examples and batches."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hfmulti import fairseq
from suites import Outcome, compare
from suites.fairseq.cases import Case, because, subset_of, task_of

EOS = 2
LINKS = ("alignments", "align_weights")
SOURCE_SIDE = ("src_tokens", "src_lengths", "row_members", *LINKS)
# The fields that each bug spoils. Any other marked bug is taken to spoil them all.
IN_DATASETS = {
    "truncation_sizes_off_by_one": ("sizes",),
    "truncation_exceeds_limit": ("sizes", "too_long"),
    "alignments_not_shifted": ("alignment",),
    "alignments_not_reversed": ("alignment",),
    "alignments_ignore_parts": ("alignment",),
    "shared_reverse_reuses_transforms": ("sizes", "too_long"),  # the ids are recorded without sharing too
}
IN_BATCHES = {
    "lang_ids_from_first_pair": ("src_lang_id", "tgt_lang_id"),
    "truncation_exceeds_limit": SOURCE_SIDE,
    **dict.fromkeys((f"alignments_{end}" for end in ("not_shifted", "not_reversed", "mixed_batch")), LINKS),
    "alignments_ignore_parts": LINKS,
}


def dictionary(options: Case, expected: Case, _: Case) -> Iterator[Outcome]:
    source, target = options["source_lang"], options.get("target_lang")
    with TemporaryDirectory() as folder:
        fairseq.preprocess(**options, destdir=folder)
        for code, theirs in expected.items():
            vocab = fairseq.read_dictionary(Path(folder, f"dict.{code}.txt"))
            rows = fairseq.read_rows(Path(folder, f"train.{source}-{target}.{code}"))
            ours = {
                "size": len(vocab),
                "entries": [[word, vocab.counts()[word]] for word in vocab.ids_to_tokens(range(4, len(vocab)))],
                "first_lines": rows[: len(theirs["first_lines"])].to_pylist(),
            }
            yield from (compare(f"{code} {name}", ours[name], value) for name, value in theirs.items())


def vocab(options: Case, expected: Case, case: Case) -> Iterator[Outcome]:
    task = task_of(options)
    if not expected:
        return
    added, langs, size = _added(task, expected["base_size"]), task.langs, len(_source_vocab(task))
    if "extra_langs_not_inferred" in case.get("known_bug", ()):  # ours follow all that fairseq has
        yield because("the extra languages", "extra_langs_not_inferred")
        added, langs = {t: n for t, n in added.items() if n < expected["size"]}, langs[: len(expected["langs"])]
    else:
        yield compare("size", size, expected["size"])
    yield compare("added", added, expected["added"])
    yield compare("langs", langs, list(dict.fromkeys(expected["langs"])))
    yield compare("lang_ids", {code: number for number, code in enumerate(langs, 1)}, expected["lang_ids"])


def _source_vocab(task: fairseq.Task | fairseq.Subset) -> Any:
    return task.vocab.for_language(task.flags.directions()[0].src)


def _added(task: fairseq.Task | fairseq.Subset, first: int) -> dict[str, int]:
    return {token: number for token, number in _source_vocab(task).word_ids().items() if number >= first}


def batches(options: Case, expected: Case, _: Case) -> Iterator[Outcome]:
    subset = subset_of(options)
    if not expected:
        return
    added = _added(subset, min(expected["added"].values(), default=len(subset.vocab)))
    if not options.get("langs") and not options.get("lang_dict"):
        main = {code for pair in options["lang_pairs"] for code in pair.split("-")}
        if set(subset.vocab.languages) - main:
            yield because("the extra languages", "extra_langs_not_inferred")
            added = dict(sorted(added.items(), key=lambda item: item[1])[: len(expected["added"])])
    yield compare("added", added, expected["added"])
    yield compare("keys", subset.keys, list(expected["datasets"]))
    for key, theirs in expected["datasets"].items():
        yield from _dataset(subset, key, theirs)
    for number, recorded in enumerate(expected["batches"]):
        yield from _batch(subset, f"batch {number}", recorded, expected["datasets"])


def _dataset(subset: fairseq.Subset, key: str, recorded: Case) -> Iterator[Outcome]:
    flags, bugs = subset.flags, recorded.get("known_bug", [])
    examples = [subset.example(key, index) for index in range(subset.size(key))]
    ours = {name: [example[name] for example in examples] for name in examples[0] if name != "id"}
    ours["sizes"] = [[len(example["source"]), len(example["target"])] for example in examples]
    ours["too_long"] = subset.too_long(key)
    if flags.lang_tok_replacing_bos_eos:  # fairseq replaces only when it collates, and the batches show that
        ours["source"] = [[*source[:-1], EOS] for source in ours["source"]]
    theirs = recorded | recorded.get("without_sharing", {})
    if "truncation_exceeds_limit" in bugs or ("without_sharing" in recorded and flags.truncate_source):
        limit = flags.max_source_positions  # the right rows are fairseq's, cut once more
        theirs["source"] = [
            source if len(source) <= limit else [*source[: limit - 1], EOS] for source in theirs["source"]
        ]
    for name in sorted((ours.keys() | theirs.keys()) - {"known_bug", "without_sharing"}):
        if spoilers := [bug for bug in bugs if name in IN_DATASETS.get(bug, [name])]:
            yield because(f"{key} {name}", spoilers[0])
        else:
            yield compare(f"{key} {name}", ours.get(name), theirs.get(name))


def _batch(subset: fairseq.Subset, what: str, recorded: Case, datasets: Case) -> Iterator[Outcome]:
    theirs, members, bugs = dict(recorded["batch"]), recorded["members"], list(recorded.get("known_bug", []))
    for key, index in members:  # these two are marked on the dataset alone
        marks, length = datasets[key].get("known_bug", ()), len(datasets[key]["source"][index])
        bugs += ["alignments_not_reversed"] * ("alignments_not_reversed" in marks)
        bugs += ["truncation_exceeds_limit"] * (
            "truncation_exceeds_limit" in marks and length > subset.flags.max_source_positions
        )
    bugs = list(dict.fromkeys(bugs))
    if bugs and ("error" in theirs or not IN_BATCHES.keys() >= set(bugs)):
        yield because(what, next((bug for bug in bugs if bug not in IN_BATCHES), bugs[0]))
        return
    batch = subset.collate(members)
    fields = {name: value for name, value in (batch | batch["net_input"]).items() if name != "net_input"}
    ours = {name: value.tolist() if hasattr(value, "tolist") else value for name, value in fields.items()}
    theirs.pop("row_members", None)  # `id` and the rows themselves say the same
    for bug in bugs:
        yield because(f"{what} {', '.join(IN_BATCHES[bug])}", bug)
    spoilt = {name for bug in bugs for name in IN_BATCHES[bug]}
    ours, theirs = ({name: value for name, value in each.items() if name not in spoilt} for each in (ours, theirs))
    if "src_lengths" in spoilt:  # and with them, the order of the rows
        ours, theirs = _in_any_order(ours), _in_any_order(theirs)
    for each in (ours, theirs):
        each["align_weights"] = [round(weight, 4) for weight in each.get("align_weights", ())]
    differing = sorted(name for name in ours.keys() | theirs.keys() if ours.get(name) != theirs.get(name))
    yield compare(what, *({name: each.get(name) for name in differing} for each in (ours, theirs)))


def _in_any_order(batch: Case) -> Case:
    by_row = sorted(name for name, value in batch.items() if isinstance(value, list))
    rows = sorted(zip(*(batch[name] for name in by_row), strict=True))
    return {name: value for name, value in batch.items() if name not in by_row} | {" ".join(by_row): rows}


def batch_by_size(options: Case, expected: Case, _: Case) -> Iterator[Outcome]:
    yield compare("", [list(batch) for batch in fairseq.batch_by_size(**options)], expected.get("batches"))


def quirk(options: Case, expected: Any, case: Case) -> Iterator[Outcome]:
    if bugs := case.get("known_bug"):
        yield because("", *bugs)
    elif case["name"] == "default_virtual_epoch_size":
        yield compare("", task_of(options).flags.virtual_epoch_size, expected)
    elif case["name"] == "sizes_attribute":
        subset = subset_of(options)
        examples = (subset.example(subset.keys[0], index) for index in range(len(expected)))
        yield compare("", [[len(each["source"]), len(each["target"])] for each in examples], expected)
    elif case["name"] == "accepts_fixed_source_target_dict":
        yield compare("", [_takes_dictionary(f) for f in ("fixed_dictionary", "source_dict", "target_dict")], expected)
    else:
        yield Outcome("", mismatch="this observation is unknown")


def _takes_dictionary(flag: str) -> bool:
    with TemporaryDirectory() as folder:
        for name, word in (("dict.xx.txt", "own"), ("dict.yy.txt", "own"), ("given.txt", "given")):
            Path(folder, name).write_text(f"{word} 1\n")
        task = task_of({"data": folder, "lang_pairs": ["xx-yy"], flag: Path(folder, "given.txt")})
    return task.vocab.for_language("yy" if flag == "target_dict" else "xx").tokens_to_ids("given") == 4

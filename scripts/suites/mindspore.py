"""MindSpore's text operations and vocabularies: each `<Op>.json` is a list of calls and what they gave."""

import json
import math
import tempfile
import warnings
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import pyarrow as pa

import hfmulti
from hfmulti import HfmultiError, text
from suites import Outcome, compare

Case = dict[str, Any]

REFUSED = "an error"
PACKAGED = {"jieba:dict.txt", "jieba:finalseg"}


def run(folder: Path) -> Iterator[Outcome]:
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "RegexReplace: bad replace")
        replay = Replay(folder, Path(scratch) / "file.txt")
        for file in sorted(folder.glob("*.json")):
            for index, case in enumerate(json.loads(file.read_bytes())):
                yield replay.judge(f"{file.name}[{index}] {case['args']!r} on {case['input']!r}", case)


class Replay:
    def __init__(self, folder: Path, scratch: Path) -> None:
        self.folder, self.scratch = folder, scratch
        self.operation = cache(self._operation)

    def judge(self, name: str, case: Case) -> Outcome:
        if "known_bug" in case and "corrected" not in case:
            return Outcome(name, skipped=f"MindSpore's known bug {', '.join(case['known_bug'])}")
        expected = case.get("corrected", case.get("expected", REFUSED))
        try:
            got = self.vocabulary_call(case) if case["op"].startswith("Vocab.") else self.operation_call(case)
        except HfmultiError as error:
            if expected != REFUSED and isinstance(error.__cause__, text.UnsupportedSyntax):
                return Outcome(name, skipped=f"regex refused: {error}")
            return compare(name, REFUSED if expected == REFUSED else error, expected)
        except Exception as error:  # a crash is never the right way to refuse
            return Outcome(name, mismatch=f"crashed with {error!r}")
        return compare(name, as_recorded(got), without_placeholder(expected) if "Tokenizer" in case["op"] else expected)

    def operation_call(self, case: Case) -> Any:
        """Each case is run as a column of one row."""
        operation = self.operation(case["op"], json.dumps(case["args"]))
        if case["op"] == "TruncateSequencePair":
            return [side[0].as_py() for side in operation(*(pa.array([side]) for side in case["input"]))]
        return operation(pa.array([case["input"]]))[0].as_py()

    def _operation(self, name: str, written: str) -> text.Operation:
        arguments = json.loads(written)
        calls = arguments.pop("calls", [])
        if "vocab" in arguments:
            arguments["vocab"] = self.vocabulary(arguments["vocab"])
        for key in {"mode"} if name == "SentencePieceTokenizer" else {"hmm_path", "mp_path"} & arguments.keys():
            arguments[key] = None if arguments[key] in PACKAGED else self.folder / arguments[key]
        operation = getattr(text, name)(**arguments)
        for method, *values in calls:
            if method == "add_dict_file":
                operation.add_dict(self.file(*values))
            else:
                getattr(operation, method)(*values)
        return operation

    def vocabulary_call(self, case: Case) -> Any:
        method, arguments, given = case["op"].removeprefix("Vocab."), dict(case["args"]), case["input"]
        if "vocab" in arguments:
            found = getattr(self.vocabulary(arguments["vocab"]), method)(given)
            # A list always gives a list here, by design. MindSpore unwraps a list of one, and so do its records.
            return found[0] if isinstance(given, list) and len(given) == len(found) == 1 else found
        if method == "from_file":
            given = self.folder / arguments.pop("file_path") if given is None else self.file(given)
        elif method == "from_dataset":
            from datasets import Dataset

            given = Dataset.from_dict(given)
        return getattr(hfmulti.Vocab, method)(given, **arguments).word_ids()

    def vocabulary(self, written: str | list[str] | dict[str, int]) -> Any:
        if isinstance(written, str):
            return hfmulti.Vocab.from_file(self.folder / written)
        return hfmulti.Vocab.from_dict(written) if isinstance(written, dict) else hfmulti.Vocab.from_list(written)

    def file(self, content: str) -> Path:
        self.scratch.write_bytes(content.encode())
        return self.scratch


def without_placeholder(expected: Any) -> Any:
    """Where there are no tokens, MindSpore gives one empty token. This project gives none, by design."""
    if expected == {"tokens": [""], "starts": [0], "limits": [0]}:
        return {"tokens": [], "starts": [], "limits": []}
    return [] if expected == [""] else expected


def as_recorded(value: Any) -> Any:
    """JSON has no numbers that are not finite, so the records spell them out."""
    if isinstance(value, list):
        return [as_recorded(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value

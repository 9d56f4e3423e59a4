"""What the replays share."""

from collections.abc import Callable, Iterable
from typing import Any

from hfmulti import fairseq
from suites import Outcome

Case = dict[str, Any]
Replay = Callable[[Case, Any, Case], Iterable[Outcome]]  # takes the options, what is expected, and the whole case

_NOT_FLAGS = ("split", "combine", "epochs", "epoch", "note")


def because(what: str, *bugs: str) -> Outcome:
    return Outcome(what, skipped=f"fairseq's known bug {', '.join(bugs)}")


def drawn_at_random(what: str) -> Outcome:
    return Outcome(what, skipped="it depends on NumPy's random draws")


def task_of(options: Case) -> fairseq.Task:
    return fairseq.load(**{name: value for name, value in options.items() if name not in _NOT_FLAGS})


def subset_of(options: Case) -> fairseq.Subset:
    return task_of(options).subset(options.get("split", "train"), options.get("combine", True))

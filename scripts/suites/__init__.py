"""One module per peer. Each has `run(folder)`, which yields an `Outcome` for every recorded case in the folder."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Outcome:
    """A match, unless it says what the `mismatch` is or why the case was `skipped`."""

    case: str
    mismatch: str = ""
    skipped: str = ""


def compare(case: str, got: object, expected: object) -> Outcome:
    return Outcome(case, "" if got == expected else f"expected {expected!r}, got {got!r}")

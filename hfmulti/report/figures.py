"""The numbers of a report, in the shape that `--json` writes them."""

from typing import Self

from msgspec import Struct

from hfmulti.report.tally import Side, Tally

PERCENTILES = {"p5": 5, "p25": 25, "p50": 50, "p75": 75, "p95": 95, "p99": 99, "max": 100}


class LanguageFigures(Struct, frozen=True):
    language: str
    rows: int
    tokens: int
    lengths: dict[str, int]  # in tokens, by percentile
    tokens_per_character: float | None  # None without text
    unknown_rate: float

    @classmethod
    def of(cls, language: str, side: Side) -> Self:
        lengths = {name: side.percentile(percent) for name, percent in PERCENTILES.items()}
        per_character = side.tokens_of_text / side.characters if side.characters else None
        return cls(language, side.rows, side.tokens, lengths, per_character, side.unknown / (side.tokens or 1))


class Sample(Struct, frozen=True):
    index: int
    text: dict[str, str | None]


class CorpusFigures(Struct, frozen=True):
    name: str
    rows: int
    tokens: int
    dropped: dict[str, int]
    sides: list[LanguageFigures]
    ratios: dict[str, list[int]]  # for each language but the first, rows by its length over the first's
    samples: list[Sample]

    @classmethod
    def of(cls, tally: Tally, dropped: dict[str, int]) -> Self:
        sides = [LanguageFigures.of(language, side) for language, side in tally.sides.items()]
        ratios = {language: counts.tolist() for language, counts in tally.ratios.items()}
        samples = [Sample(index, text) for index, text in tally.samples.items()]
        return cls(tally.corpus.name, tally.rows, sum(side.tokens for side in sides), dropped, sides, ratios, samples)

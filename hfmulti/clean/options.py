"""The `clean` argument of `build`, and the `clean` section of a recipe."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

Positive = Annotated[int, Meta(ge=1)]


class CleanOptions(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """docs/building.md describes each."""

    blank: bool = True
    overlap: bool = True
    duplicates: bool | Literal["exact", "loose"] = False
    min_chars: Positive | None = None
    max_chars: Positive | None = None
    min_words: Positive | None = None
    max_words: Positive | None = None
    max_ratio: Annotated[float, Meta(ge=1)] | None = None
    identical: bool = False
    script: bool | dict[str, str | list[str]] = False
    min_score: float | None = None
    max_score: float | None = None
    score_column: str = "score"
    keep: Any = None
    keep_batch: Any = None
    validation: Annotated[int, Meta(ge=0)] | float = 0
    seed: Annotated[int, Meta(ge=0, lt=2**63 - 1)] = 0

    def __post_init__(self) -> None:
        for name in ("keep", "keep_batch"):
            if (function := getattr(self, name)) is not None and not callable(function):
                raise ValueError(f"{name} must be a Python function, not {function!r}")
        if isinstance(self.validation, float) and not 0 <= self.validation <= 0.5:
            raise ValueError(f"validation must be a whole number of rows or a share up to 0.5, not {self.validation}")
        for unit in ("chars", "words", "score"):
            least, most = getattr(self, f"min_{unit}"), getattr(self, f"max_{unit}")
            if least is not None and most is not None and least > most:
                raise ValueError(f"min_{unit}={least} is above max_{unit}={most}, which would drop every row")

    @property
    def scores(self) -> bool:
        return self.min_score is not None or self.max_score is not None

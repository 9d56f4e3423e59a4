"""Checks of plain arguments, worded alike everywhere."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import TypeVar

from hfmulti.errors import HfmultiError, did_you_mean

Choice = TypeVar("Choice", bound=str)


def whole_number(name: str, value: object, minimum: int = 1) -> int:
    """`1e6` counts as whole, because people write sizes so."""
    whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if isinstance(value, bool) or not whole or int(value) < minimum:  # type: ignore[call-overload]
        raise HfmultiError(f"{name} must be a whole number of at least {minimum}, not {value!r}.")
    return int(value)  # type: ignore[call-overload, no-any-return]


def optional_whole_number(name: str, value: object, minimum: int = 1) -> int | None:
    return None if value is None else whole_number(name, value, minimum)


def amount(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < math.inf:
        raise HfmultiError(f"{name} must be a finite number of at least 0, not {value!r}.")
    return float(value)


def one_of(name: str, value: Choice, choices: Collection[str]) -> Choice:
    if not isinstance(value, str) or value not in choices:
        raise HfmultiError(f"{name} cannot be {value!r}. {did_you_mean(str(value), choices)}")
    return value

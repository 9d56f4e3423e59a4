"""How inner loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile on first call, release the GIL, and keep the machine code for later processes."""
    try:
        return cast(F, numba.njit(cache=True, nogil=True)(function))
    except RuntimeError:  # a read-only install with a read-only home: numba has nowhere to cache
        return cast(F, numba.njit(nogil=True)(function))


def inline(function: F) -> F:
    """A helper that only kernels call. It is compiled into each of them."""
    return cast(F, numba.njit(inline="always")(function))

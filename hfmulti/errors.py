"""The one error that users' mistakes raise, and help in wording it."""

from collections.abc import Iterable
from difflib import get_close_matches


class HfmultiError(ValueError):
    """Bad input or options. The message names the cause and, where there is one, the remedy."""


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence to append to an error: the known names nearest to `word`, or else the first few of them."""
    names = sorted(set(known))
    if near := get_close_matches(word, names):
        return f"Did you mean {' or '.join(map(repr, near))}?"
    return f"Known: {', '.join(names[:12]) or 'none'}{', ...' if len(names) > 12 else '.'}"

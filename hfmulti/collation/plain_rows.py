"""What a row of a plain dataset holds, under whichever column names."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any, TypeAlias

import numpy as np

from hfmulti.arrays import offsets_of
from hfmulti.errors import HfmultiError
from hfmulti.rows.selection import Ints
from hfmulti.rows.source import MAIN

Row: TypeAlias = Mapping[str, Any]
Side: TypeAlias = str | Sequence[int] | None
Way: TypeAlias = tuple[str, str, str | None]  # a `Direction`'s fields


def direction_of(row: Row, src: str | None, tgt: str | None) -> Way:
    src, tgt = row.get("src_lang") or src, row.get("tgt_lang") or tgt
    if src is None or tgt is None:
        present = [code for code, side in _by_language(row).items() if side is not None]
        others = [code for code in present if code not in (src, tgt)]
        if len(others) > (src is None) + (tgt is None) or (src is None and not others):
            raise HfmultiError(
                f"The direction of a row with {', '.join(present or row) or 'no columns'} is not clear: "
                "give src= and tgt=. Trainer drops a row's own columns unless remove_unused_columns=False."
            )
        src = src or others.pop(0)
        tgt = tgt or next(iter(others), None)
    return row.get("category") or MAIN, src, tgt


def is_text_alone(row: Row) -> bool:
    """A monolingual row: it has no target, and names no language to be translated into."""
    translated = _by_language(row) or row.get("tgt_lang") not in (None, row.get("src_lang"))
    return not translated and side_of(row, "tgt", None) is None


def side_of(row: Row, role: str, language: str | None) -> Side:
    for column in (f"{role}_ids", "ids", f"{role}_text", "translation", "text"):
        if (side := row.get(column)) is not None:
            if isinstance(side, dict):
                return side.get(language)
            if role == "src" or column not in ("ids", "text"):  # monolingual rows are a source alone
                return side  # type: ignore[no-any-return]
    return None


def links_of(row: Row, src: str) -> Sequence[int]:
    """A store's links are in the order of its languages."""
    links = np.asarray(row["links"] if row.get("links") is not None else [], np.int64).reshape(-1, 2)
    swapped = next(iter(_by_language(row, ["ids"]) or [src])) != src
    return (links[:, ::-1] if swapped else links).ravel().tolist()


def flattened(rows: Sequence[Any]) -> tuple[Ints, Ints]:
    offsets = offsets_of(np.fromiter(map(len, rows), np.int64, len(rows)))
    if isinstance(rows[0], list | tuple):
        return np.fromiter(chain.from_iterable(rows), np.int64, offsets[-1]), offsets
    return np.concatenate(rows).astype(np.int64, copy=False).reshape(offsets[-1]), offsets


def _by_language(row: Row, columns: Sequence[str] = ("translation", "ids")) -> Row:
    return next((sides for column in columns if isinstance(sides := row.get(column), dict)), {})

"""The first stage: finding corpora and reading them as Arrow tables."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hfmulti.read.drafting import write_recipe
from hfmulti.read.inventory import Inventory, find
from hfmulti.read.languages import parse_pair
from hfmulti.read.parts import Part, Piece, Skipped
from hfmulti.read.recipe import ReadOptions, Recipe, validated
from hfmulti.read.scripting import TextFile, text_files

if TYPE_CHECKING:
    from hfmulti.read.builder import CorpusBuilder
    from hfmulti.read.download import unpack
    from hfmulti.read.loading import load_dataset

__all__ = [
    "CorpusBuilder",
    "Inventory",
    "Part",
    "Piece",
    "ReadOptions",
    "Recipe",
    "Skipped",
    "TextFile",
    "find",
    "load_dataset",
    "parse_pair",
    "text_files",
    "unpack",
    "validated",
    "write_recipe",
]

# Importing `datasets` takes longer than building a small store.
_LAZY = {"CorpusBuilder": "builder", "load_dataset": "loading", "unpack": "download"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)

"""The first stage: finding corpora and reading them as Arrow tables."""

from hfmulti.read.inventory import Inventory, find
from hfmulti.read.parts import Part, Piece, Skipped
from hfmulti.read.recipe import ReadOptions, Recipe, validated

__all__ = ["Inventory", "Part", "Piece", "ReadOptions", "Recipe", "Skipped", "find", "validated"]

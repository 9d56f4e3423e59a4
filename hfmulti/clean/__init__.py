"""Which training rows to drop, and why. Nothing here changes a row's text."""

from hfmulti.clean.options import CleanOptions
from hfmulti.clean.overlap import Sentences
from hfmulti.clean.rules import REASONS, Cleaner
from hfmulti.clean.sides import sides_of

__all__ = ["REASONS", "CleanOptions", "Cleaner", "Sentences", "sides_of"]

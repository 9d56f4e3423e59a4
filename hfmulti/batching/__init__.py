"""Which batch: a window of rows is grouped by length and cut to a budget, and ranks take the batches in turn."""

from hfmulti.batching.options import BatchOptions
from hfmulti.batching.progress import Place
from hfmulti.batching.stream import Batches

__all__ = ["BatchOptions", "Batches", "Place"]

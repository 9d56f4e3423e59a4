"""From selected rows to padded tensors. Direction, tags and padding are decided here and nowhere earlier."""

from hfmulti.collation.collator import Collator, Shape
from hfmulti.collation.framing import Framing
from hfmulti.collation.layouts import LAYOUTS, Layout, LayoutChoice

__all__ = ["LAYOUTS", "Collator", "Framing", "Layout", "LayoutChoice", "Shape"]

"""From sources to a store. `build.py` tells the order of the steps."""

from hfmulti.building.build import build_store

__all__ = ["build_store"]

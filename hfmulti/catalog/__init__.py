"""From names and patterns to a store's sources."""

from hfmulti.catalog.sources import Catalog

__all__ = ["Catalog"]

"""The store: a folder that is already a Hub dataset. docs/store.md describes the format."""

from hfmulti.store.layout import CARD, MANIFEST
from hfmulti.store.manifest import FORMAT, Corpus, Manifest, Shard, Split
from hfmulti.store.store import Store
from hfmulti.store.summary import summary

__all__ = ["CARD", "FORMAT", "MANIFEST", "Corpus", "Manifest", "Shard", "Split", "Store", "summary"]

"""The two ways in, `build` and `load`, and the corpora that they return."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

from hfmulti.catalog import Catalog
from hfmulti.mix import Mix
from hfmulti.mixing import Mixture, Weighting
from hfmulti.mixing.schedule import read_schedule
from hfmulti.mixing.weights import Weights
from hfmulti.store import Store, summary
from hfmulti.vocab import Vocab


def build(source: Any, store: str | os.PathLike[str], **options: Any) -> "Corpora":
    """Read, clean and encode `source` into the folder `store`. docs/building.md lists the options."""
    from hfmulti.building import build_store

    return Corpora(build_store(source, store, **options))


def load(store: str | os.PathLike[str]) -> "Corpora":
    """Open a store. Nothing but its manifest is read until a mix needs it."""
    return Corpora(Store.open(store))


class Corpora:
    def __init__(self, store: Store) -> None:
        self.store = store

    @property
    def vocab(self) -> Vocab:
        return self.store.vocab

    @property
    def names(self) -> list[str]:
        """The stored corpora, by the config names that `datasets.load_dataset` takes."""
        return [corpus.name for corpus in self.store.manifest.corpora]

    def dropped(self, corpus: str | None = None) -> pa.Table:
        """The training rows that cleaning removed, with file, line and reason."""
        return self.store.dropped(corpus)

    def mix(
        self,
        sources: str | Sequence[str] | None = None,
        *,
        split: str = "train",
        directions: str | Sequence[str] = "stored",
        temperature: float = 1,
        weights: Weights | None = None,
        categories: Mapping[str, float] | None = None,
        max_passes: float | None = None,
        unit: str = "rows",
        rotation: bool = False,
        schedule: Sequence[Mapping[str, Any]] = (),
        epoch_size: int | None = None,
        seed: int = 0,
    ) -> Mix:
        """Choose sources and weigh them. docs/mixing.md explains each option.

        Without `sources`, the mix takes those that `weights` or `categories` name, or else every main pair as stored.
        """
        catalog = Catalog(self.store, split)
        weighting = Weighting(weights, temperature, categories, max_passes, unit, mirrored=directions != "stored")
        changes = read_schedule(weighting, schedule)
        if sources is not None:
            chosen = catalog.choose([sources] if isinstance(sources, str) else sources, directions)
        elif isinstance(weighting.weights, dict):
            chosen = catalog.choose(weighting.weights, directions, repeats=True)
        else:
            chosen = catalog.choose([f"{category}:*" for category in categories or ["main"]], directions)
        mixture = Mixture(
            [catalog.source(offer) for offer in chosen], changes, epoch_size, seed, rotation, catalog.split == "train"
        )
        stored = [corpus.category for corpus in self.store.manifest.corpora]
        return Mix(mixture, self.vocab, catalog.left_out(chosen), stored)

    def __repr__(self) -> str:
        return repr(summary(self.store.manifest))

    def _repr_html_(self) -> str:
        return summary(self.store.manifest)._repr_html_()

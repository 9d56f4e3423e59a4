"""The sources that a store offers, and the ones that a list of names and patterns asks for."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import permutations
from typing import Any

import numpy as np
import pyarrow as pa

from hfmulti import checks
from hfmulti.errors import HfmultiError
from hfmulti.mixing.patterns import Names, is_pattern, matches, parse
from hfmulti.rows import Chunk, IdColumn, Ragged, Source, StoredRows
from hfmulti.rows.source import Direction, is_monolingual
from hfmulti.store import Corpus, Shard, Store
from hfmulti.store.manifest import SPLITS

_SPLIT_NAMES = {"valid": "validation", "dev": "validation"} | {split: split for split in SPLITS}


class MappedShard:
    """A shard's ids, mapped once for all the directions that use it."""

    def __init__(self, store: Store, shard: Shard) -> None:
        self.store, self.shard = store, shard

    def __reduce__(self) -> tuple[Any, ...]:
        return MappedShard, (self.store, self.shard)

    @cached_property
    def batch(self) -> pa.RecordBatch:
        return self.store.ids(self.shard)

    def ids(self, language: str) -> Chunk:
        shard, column = self.shard, partial(self._ragged, f"ids.{language}")
        counts = shard.rows, shard.tokens[language], shard.longest[language]
        return Chunk(shard.path, shard.digest, *counts, column, shard.missing[language], partial(self._text, language))

    def links(self) -> Chunk:
        return Chunk(self.shard.path, self.shard.digest, self.shard.rows, 0, 0, partial(self._ragged, "links"))

    def _ragged(self, name: str) -> Ragged:
        if name not in self.batch.schema.names:
            return Ragged(np.empty(0, np.int32), np.zeros(self.shard.rows + 1, np.int64))
        return Ragged.of(self.batch.column(name))

    def _text(self, language: str) -> pa.ChunkedArray | None:
        column = "text" if len(self.shard.tokens) == 1 else f"translation.{language}"
        table = pa.concat_tables(self.store.tables(self.shard, [column.partition(".")[0]])).flatten()
        return table[column] if column in table.column_names else None


@dataclass(frozen=True)
class Offer(Direction):
    corpora: tuple[Corpus, ...]  # more than one where a bitext and an N-way corpus share the direction
    as_stored: bool = True


class Catalog:
    def __init__(self, store: Store, split: str) -> None:
        self.store = store
        self.split = _SPLIT_NAMES[checks.one_of("split", split, _SPLIT_NAMES)]
        self._shards: dict[str, list[MappedShard]] = {}
        self._columns: dict[tuple[str | None, ...], IdColumn] = {}
        found: dict[Direction, list[Corpus]] = {}
        for corpus in store.manifest.corpora:
            for direction in _directions(corpus) if self.split in corpus.splits else ():
                found.setdefault(direction, []).append(corpus)
        self.offers = Names(
            Offer(d.category, d.src, d.tgt, tuple(corpora), any(_as_stored(d, corpus) for corpus in corpora))
            for d, corpora in found.items()
        )

    def choose(self, names: Iterable[str], directions: str | Sequence[str], repeats: bool = False) -> list[Offer]:
        """What the names ask for, in their order. `repeats` lets a source be named twice, as keys of weights may."""
        patterns = None if directions == "stored" else _patterns(directions)
        chosen: dict[str, Offer] = {}
        named: set[str] = set()
        for name in names:
            offers = self._find("*-*" if name == "all" else name)
            if not is_pattern(name) and name != "all" and not repeats:
                if offers[0].name in named:
                    raise HfmultiError(f"{offers[0].name} is named twice. Give it a weight instead.")
                named.add(offers[0].name)
            for offer in offers:
                for way in (offer,) if patterns is None else self._both_ways(offer):
                    if patterns is None or way.tgt in (None, way.src) or any(matches(p, way) for p in patterns):
                        chosen.setdefault(way.name, way)
        if not chosen:
            raise HfmultiError(f"No source is left by directions={directions!r}.")
        return list(chosen.values())

    def left_out(self, chosen: Iterable[Offer]) -> list[str]:
        """The corpora of this split that none of these sources reads."""
        used = {corpus.name for offer in chosen for corpus in offer.corpora}
        unused = (offer for offer in self.offers.directions if offer.as_stored and offer.corpora[0].name not in used)
        return list({offer.corpora[0].name: offer.name for offer in unused}.values())

    def source(self, offer: Offer) -> Source:
        inputs = self._column(offer, offer.src)
        if is_monolingual(offer.category) or offer.tgt is None:
            return Source(offer.category, offer.src, offer.tgt, StoredRows(inputs, None))
        swapped = any(corpus.languages == (offer.tgt, offer.src) for corpus in offer.corpora)
        rows = StoredRows(inputs, self._column(offer, offer.tgt), self._column(offer, None), swapped)
        return Source(offer.category, offer.src, offer.tgt, rows)

    def shards(self, corpus: Corpus) -> list[MappedShard]:
        if corpus.name not in self._shards:
            shards = corpus.splits[self.split].shards  # type: ignore[index]
            self._shards[corpus.name] = [MappedShard(self.store, shard) for shard in shards]
        return self._shards[corpus.name]

    def _column(self, offer: Offer, language: str | None) -> IdColumn:
        """A language's ids, or for None the links."""
        key = (language, *(corpus.name for corpus in offer.corpora))
        if key not in self._columns:
            shards = [shard for corpus in offer.corpora for shard in self.shards(corpus)]
            self._columns[key] = IdColumn([s.links() if language is None else s.ids(language) for s in shards])
        return self._columns[key]

    def _find(self, name: str) -> Sequence[Offer]:
        category, languages = parse(name)
        offers = self.offers.find(name) or self._monolingual(category, languages)
        if languages == "*":
            offers = [offer for offer in offers if offer.as_stored]
        if not offers:
            raise HfmultiError(f"The store has no source {name!r} in {self.split}. {self._why_not(name)}")
        return offers

    def _monolingual(self, category: str, languages: str) -> list[Offer]:
        """`mono:de-en` is German text to be translated into English."""
        return [
            Offer(category, offer.src, languages.removeprefix(f"{offer.src}-"), offer.corpora)
            for offer in (self.offers.find(f"{category}:*") if is_monolingual(category) else ())
            if languages.startswith(f"{offer.src}-") and not is_pattern(languages)
        ][:1]

    def _both_ways(self, offer: Offer) -> list[Offer]:
        others = self.offers.get((offer.category, f"{offer.tgt}-{offer.src}"), [])
        return [offer, *(other for other in others if (other.src, other.tgt) == (offer.tgt, offer.src))]

    def _why_not(self, name: str) -> str:
        for corpus in self.store.manifest.corpora:
            if any(matches(name, direction) for direction in _directions(corpus)) and self.split not in corpus.splits:
                return f"{corpus.name} has only {', '.join(corpus.splits)}."
            if corpus.one_way and matches(name, Direction(corpus.category, *corpus.languages[::-1][:2])):
                return f"{corpus.name} is marked one-way."
        return self.offers.suggest(name)


def _directions(corpus: Corpus) -> list[Direction]:
    if len(corpus.languages) == 1:
        return [Direction(corpus.category, corpus.languages[0], None)]
    both = [Direction(corpus.category, src, tgt) for src, tgt in permutations(corpus.languages, 2)]
    return [direction for direction in both if not corpus.one_way or direction.src == corpus.languages[0]]


def _as_stored(direction: Direction, corpus: Corpus) -> bool:
    return direction.tgt is None or corpus.languages.index(direction.src) < corpus.languages.index(direction.tgt)


def _patterns(directions: str | Sequence[str]) -> list[str]:
    given = [directions] if isinstance(directions, str) else list(directions)
    for pattern in given:
        if "-" not in pattern:
            checks.one_of("directions", pattern, ("stored", "both", "all"))
    return [f"*:{pattern if '-' in pattern else '*'}" for pattern in given]

"""Reading a store."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import pyarrow as pa

from hfmulti.errors import HfmultiError, did_you_mean
from hfmulti.store import ids, leases
from hfmulti.store.layout import MANIFEST, Private, digest_of
from hfmulti.store.manifest import Corpus, Manifest, Shard
from hfmulti.vocab import Vocab

DROPPED = pa.schema(
    [(name, pa.int64() if name == "line" else pa.string()) for name in ("corpus", "file", "line", "reason", "text")]
)


class Store:
    """One version of a store. Its ids and vocabulary stay readable while it is open, whatever is built meanwhile."""

    def __init__(self, folder: Path, manifest: bytes) -> None:
        self.folder = folder
        self.manifest = Manifest.decode(manifest, folder / MANIFEST)
        self.digest = digest_of(manifest)

    @classmethod
    def open(cls, folder: str | os.PathLike[str]) -> Self:
        path = Path(folder).expanduser().absolute()
        if not (path / MANIFEST).is_file():
            unfinished = "Its build did not finish: run it again." if Private.of(path).work.exists() else ""
            raise HfmultiError(f"{folder} is not a store: it has no {MANIFEST}. {unfinished or 'Build one first.'}")
        return cls(path, (path / MANIFEST).read_bytes()).leased()

    def leased(self) -> Self:
        """Until this object is collected, builds spare its ids and vocabulary."""
        leases.hold(Private.of(self.folder).manifest(self.digest), self)
        return self

    @cached_property
    def vocab(self) -> Vocab:
        return Vocab.stored(self.manifest.vocab, self.path)

    def path(self, relative: str) -> Path:
        """Where a listed file is."""
        path = self.folder / relative
        if digest := self.manifest.vocab_files.get(relative):
            # The copy under its fixed name is for other programs; it may belong to the build before or after this one.
            for copy in (Private.of(self.folder).vocab_file(digest, relative), path):
                if copy.is_file() and digest_of(copy) == digest:
                    return copy
        elif path.is_file():
            return path
        raise self._damaged(relative, "does not match its digest" if path.exists() else "is missing")

    def prefetch(self, shards: Iterable[Shard]) -> None:
        """A store that downloads gets these shards now, side by side."""

    def ids(self, shard: Shard) -> pa.RecordBatch:
        """A shard's ids, mapped into memory. They are derived from its Parquet file if need be."""
        places = self._places(shard)
        if (batch := ids.map_ids(places, shard)) is not None:
            return batch
        with self._parquet(shard) as file:
            table = file.read([name for name in ids.COLUMNS if name in file.schema_arrow.names])
            derived = ids.ids_of(table, tuple(shard.tokens))
        for place in places:
            with suppress(OSError):
                ids.write_ids(place, derived, shard.digest)
                break
        batch = ids.map_ids(places, shard)
        return derived if batch is None else batch  # with nowhere to write, they stay in memory

    def caches(self) -> list[Private]:
        """Where derived files go: in the store, or else beside the user's other Hugging Face caches."""
        cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "huggingface"
        home = Path(os.path.expanduser(os.environ.get("HF_HOME") or cache))  # noqa: PTH111 - a user may have no home
        return [Private.of(self.folder), Private(home / "hfmulti")]

    def tables(self, shard: Shard, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        """A shard's rows, a row group at a time."""
        with self._parquet(shard) as file:
            for group in range(file.num_row_groups):
                yield file.read_row_group(group, columns)

    def table(self, corpus: Corpus | str, split: str = "train", columns: Sequence[str] | None = None) -> pa.Table:
        """All the rows of a split, in memory."""
        corpus = self.manifest.corpus(corpus) if isinstance(corpus, str) else corpus
        stored = {name: part.shards for name, part in corpus.splits.items() if part.shards}
        if split not in stored:
            raise HfmultiError(f"{corpus.name} has no rows in a split {split!r}. {did_you_mean(split, stored)}")
        return pa.concat_tables(table for shard in stored[split] for table in self.tables(shard, columns))

    def dropped(self, corpus: str | None = None) -> pa.Table:
        """The training rows that cleaning removed, with file, line and reason. Only the folder built into has them."""
        import pyarrow.parquet as pq

        tables = [DROPPED.empty_table()]
        for each in [self.manifest.corpus(corpus)] if corpus else self.manifest.corpora:
            files = sorted(Private.of(self.folder).dropped(each.key).glob("*.parquet"))
            listed = pa.concat_tables([tables[0], *(pq.ParquetFile(file).read() for file in files)])
            if len(listed) != sum(sum(split.dropped.values()) for split in each.splits.values()):
                raise HfmultiError(
                    f"This copy of the store has no list of the rows dropped from {each.name}. "
                    "Such lists stay in the folder that was built into, and are never pushed."
                )
            tables.append(listed.sort_by([("file", "ascending"), ("line", "ascending")]))
        return pa.concat_tables(tables)

    def verify(self) -> int:
        """Check every listed file against its digest, and return how many there are. Damaged ids are deleted."""
        for shard in self.manifest.shards:
            for place in filter(Path.exists, self._places(shard)):
                if ids.map_ids([place], shard, thorough=True) is None:
                    try:
                        place.unlink(missing_ok=True)
                    except OSError:
                        raise HfmultiError(f"{place} is damaged. Delete it, and it will be made again.") from None
        faults = []
        for relative, digest in self.manifest.files.items():
            with suppress(HfmultiError, FileNotFoundError):
                self.path(relative)  # a store that downloads on demand does so here
                if digest_of(self.folder / relative) == digest:
                    continue
            faults.append(relative)
        if faults:
            raise self._damaged(", ".join(faults), "is missing or does not match its digest")
        return len(self.manifest.files)

    def _places(self, shard: Shard) -> list[Path]:
        return [private.ids(shard.digest) for private in self.caches()]

    @contextmanager
    def _parquet(self, shard: Shard) -> Iterator[Any]:
        import pyarrow.parquet as pq

        path = self.path(shard.path)
        if digest_of(path) != shard.digest:
            raise self._damaged(shard.path, "does not match its digest")
        try:
            with pq.ParquetFile(path) as file:
                if file.metadata.num_rows != shard.rows:
                    raise self._damaged(shard.path, f"does not hold the {shard.rows:,} rows that the manifest lists")
                yield file
        except (pa.ArrowInvalid, KeyError) as error:
            raise self._damaged(shard.path, f"is not the shard that the manifest describes ({error})") from None

    def _damaged(self, relative: str, fault: str) -> HfmultiError:
        with suppress(OSError):
            if digest_of(self.folder / MANIFEST) != self.digest:
                return _rebuilt(self.folder)
        return HfmultiError(
            f"The store {self.folder} is damaged: {relative} {fault}. "
            "Restore it, or delete what is damaged and run the build again."
        )

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("manifest", "vocab")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        for path in (self.folder / MANIFEST, Private.of(self.folder).manifest(self.digest)):
            if path.is_file() and digest_of(manifest := path.read_bytes()) == self.digest:
                Store.__init__(self.leased(), self.folder, manifest)
                return
        raise _rebuilt(self.folder)


def _rebuilt(folder: Path) -> HfmultiError:
    return HfmultiError(f"The store {folder} was built again after it was opened. Load it again.")

"""The derived copy of a shard's ids: one uncompressed Arrow record batch, which training maps into memory."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import pyarrow as pa

from hfmulti.arrays import whole
from hfmulti.store.layout import atomically
from hfmulti.store.manifest import Shard

COLUMNS = ("ids", "document", "links")

# A finished file is dated to this second. Writing to it or copying it changes the date, and only then is it read
# through and checked, so opening an untouched one costs the same at any size.
_SEALED = 1_000_000_000


def ids_of(table: pa.Table, languages: tuple[str, ...]) -> pa.RecordBatch:
    """The columns that training reads, from rows in the store's shape."""
    if len(languages) == 1:
        columns = {f"ids.{languages[0]}": table["ids"], "document": table["document"]}
    else:
        sides = table.select(["ids"]).flatten()
        columns = {f"ids.{language}": sides[f"ids.{language}"] for language in languages}
        if "links" in table.column_names and pa.types.is_list(table["links"].type):
            columns["links"] = table["links"]
    return pa.RecordBatch.from_arrays([_whole(column) for column in columns.values()], names=list(columns))


def write_ids(path: Path, batch: pa.RecordBatch, digest: str) -> None:
    with atomically(path, durable=True) as scratch:
        with pa.OSFile(str(scratch), "wb") as file, pa.ipc.new_stream(file, batch.schema) as writer:
            writer.write_batch(batch)
        seal = _seal(scratch, digest, scratch.stat().st_size)
        with scratch.open("ab") as file:  # Arrow's readers stop at the end of the stream, before this
            file.write(seal)
        os.utime(scratch, (_SEALED, _SEALED))


def map_ids(places: Iterable[Path], shard: Shard) -> pa.RecordBatch | None:
    """The first sound copy among these. The mapping lasts as long as the batch, and holds no file descriptor."""
    for path in places:
        with suppress(OSError, StopIteration, pa.ArrowException), pa.memory_map(str(path)) as file:
            content = file.read_buffer()
            size = content.size - 16
            if size <= 0:
                continue
            if path.stat().st_mtime != _SEALED:
                if content[size:].to_pybytes() != _seal(path, shard.digest, size):
                    continue
                with suppress(OSError):
                    os.utime(path, (_SEALED, _SEALED))
            batch = pa.ipc.open_stream(content).read_next_batch()
            batch.validate()
            if batch.num_rows == shard.rows:
                return batch
    return None


def _seal(path: Path, digest: str, size: int) -> bytes:
    """A checksum of the file's first bytes, tied to the shard that they were made from."""
    import xxhash

    checksum = xxhash.xxh3_128(digest.encode())
    with pa.OSFile(str(path)) as file:
        for start in range(0, size, 1 << 22):
            checksum.update(file.read_buffer(min(1 << 22, size - start)))
    return checksum.digest()


def _whole(column: pa.ChunkedArray) -> pa.Array:
    kind = column.type
    return whole(column, pa.large_list(kind.value_type) if pa.types.is_list(kind) else kind)

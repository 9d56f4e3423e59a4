"""The files in which units of work pass on their results, and which let a killed build go on where it was."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import pyarrow as pa
import xxhash

from hfmulti.store.layout import atomically, write

T = TypeVar("T")

CHUNK_BYTES = 4 << 20


def key_of(*what: Any) -> str:
    return xxhash.xxh3_128_hexdigest(msgspec.json.encode(what, order="deterministic"))


def once(receipt: Path, kind: type[T], work: Callable[[], T]) -> T:
    """The result of `work`, from its receipt if it was done before. The receipt is written last."""
    if not receipt.exists():
        write(receipt, msgspec.json.encode(result := work()), durable=True)
        return result
    return msgspec.json.decode(receipt.read_bytes(), type=kind)


def save_table(path: Path, table: pa.Table, *, durable: bool = True) -> str:
    """Returns a digest of the file."""
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table.combine_chunks())
    with atomically(path, durable=durable) as scratch:
        scratch.write_bytes(content := sink.getvalue())
    return xxhash.xxh3_128_hexdigest(content)


def is_intact(path: Path, digest: str) -> bool:
    return xxhash.xxh3_128_hexdigest(path.read_bytes()) == digest


def map_table(path: Path) -> pa.Table:
    with pa.memory_map(str(path)) as file:
        return pa.ipc.open_stream(file).read_all()


def coalesced(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Small tables joined, so that the cost of each file and each call stays small beside its rows."""
    waiting: list[pa.Table] = []
    size = 0
    for table in tables:
        if waiting and (size >= CHUNK_BYTES or table.schema != waiting[0].schema):
            yield pa.concat_tables(waiting).combine_chunks()
            waiting, size = [], 0
        if len(table):
            waiting.append(table)
            size += table.nbytes
    if waiting:
        yield pa.concat_tables(waiting).combine_chunks()

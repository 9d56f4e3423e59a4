"""Rows as the later stages see them: a length, and an address in mapped memory."""

from hfmulti.rows.column import Chunk, ChunkIds, IdColumn
from hfmulti.rows.selection import Selection
from hfmulti.rows.source import Rows, Source, StoredRows

__all__ = ["Chunk", "ChunkIds", "IdColumn", "Rows", "Selection", "Source", "StoredRows"]

"""Where a store keeps its files, and how each is written whole or not at all."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

MANIFEST = "hfmulti.json"
CARD = "README.md"
PRIVATE = ".hfmulti"


@dataclass(frozen=True)
class Private:
    """The hidden folder: nothing in it is listed or pushed, and every name in it is a digest of what it holds."""

    root: Path

    @classmethod
    def of(cls, store: Path) -> "Private":
        return cls(store / PRIVATE)

    @property
    def work(self) -> Path:
        """What an unfinished build has done so far."""
        return self.root / "work"

    def manifest(self, digest: str) -> Path:
        return self.root / "manifests" / f"{digest}.json"

    def ids(self, digest: str) -> Path:
        return self.root / "ids" / f"{digest}.arrow"

    def vocab_file(self, digest: str, name: str) -> Path:
        return self.root / "vocab" / digest / Path(name).name

    def dropped(self, key: str) -> Path:
        return self.root / "dropped" / key


@contextmanager
def atomically(path: Path, *, durable: bool = False) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` if the block succeeds. A `durable` file also survives a power cut."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{os.urandom(8).hex()}.partial")
    try:
        yield scratch
        if durable:
            sync(scratch)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write(path: Path, data: bytes, *, durable: bool = False) -> None:
    with atomically(path, durable=durable) as scratch:
        scratch.write_bytes(data)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def digest_of(content: bytes | Path) -> str:
    if isinstance(content, bytes):
        return hashlib.sha256(content).hexdigest()
    with content.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()

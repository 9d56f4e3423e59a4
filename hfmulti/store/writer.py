"""Changing a store: under a lock, out of sight, and then all at once.

A commit goes in this order, so that it can be cut short anywhere:

1. A private copy of the new manifest records which files are about to be ours.
2. The new shards, whose names no old one has, move into place.
3. The manifest is replaced. From here on `load` gives the new store.
4. The card and the tokenizer files, which only other programs read under those names, are replaced.
5. What only earlier manifests list is deleted.
"""

import errno
import logging
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from hfmulti.errors import HfmultiError
from hfmulti.store import leases, shards
from hfmulti.store.card import BEGIN, card
from hfmulti.store.layout import CARD, MANIFEST, Private, digest_of, sync, write
from hfmulti.store.manifest import Corpus, Manifest
from hfmulti.store.store import Store
from hfmulti.vocab import Vocab


@contextmanager
def writing(folder: str | os.PathLike[str]) -> Iterator["Writer"]:
    """Become the store's only writer, waiting for any other to finish."""
    if not folder:  # as from an unset variable: it would mean the working directory
        raise HfmultiError(f"A store needs the name of a folder, not {folder!r}.")
    store = Path(folder).expanduser().absolute()
    private, is_new = Private.of(store), not os.path.lexists(store)
    lock = FileLock(private.root / "lock")
    try:
        private.root.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            logging.getLogger("hfmulti").warning("Waiting for another build into %s to finish.", store)
            lock.acquire()
    except OSError as error:
        raise HfmultiError(f"Cannot write a store at {folder}: {error.strerror}.") from error
    try:
        yield Writer(store)
    except HfmultiError:
        if not any(path.exists() for path in (private.root / "manifests", private.root / "ids")):
            shutil.rmtree(private.root, ignore_errors=True)  # refused before any shard was finished: leave no trace
            if is_new:
                with suppress(OSError):
                    store.rmdir()
        raise
    except OSError as error:
        if error.errno == errno.ENAMETOOLONG:
            raise HfmultiError(f"A name is too long for the file system: ...{str(error.filename)[-300:]}") from error
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise HfmultiError(
            f"No room to write {folder}: {os.strerror(error.errno)}. What the store held is unharmed. "
            "Free some space and run the build again; it keeps the work that is finished."
        ) from error
    finally:
        lock.release()


class Writer:
    """Shards are written with `shards.write_shard`, anywhere, and become the store in `commit`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.private = Private.of(folder)
        path = folder / MANIFEST
        self.earlier = Manifest.decode(path.read_bytes(), path) if path.exists() else None
        if not self.earlier and (folder / CARD).exists() and BEGIN not in self._card():
            raise self._not_ours(CARD)

    def begin(self, key: str) -> Path:
        """A folder for unfinished work. That of a killed build is kept if it had this key, and else cleared away."""
        if not (folder := self.private.work / key).exists():
            self._discard(self.private.work)
            folder.mkdir(parents=True)
        return folder

    def check_nothing_is_removed(self, splits: Iterable[tuple[str, str]]) -> None:
        """Given every corpus name and split that is about to be stored."""
        stored = (
            [(corpus.name, split) for corpus in self.earlier.corpora for split in corpus.splits] if self.earlier else []
        )
        if lost := sorted(set(stored) - set(splits)):
            names = ", ".join(f"{name} ({split})" for name, split in lost[:8]) + (", ..." if len(lost) > 8 else "")
            raise HfmultiError(
                f"This build would remove {names} from {self.folder}, as the source does not have them. "
                "Give all the sources in one list, build into another folder, or pass overwrite=True."
            )

    def check_names_are_free(self, files: dict[str, bytes]) -> None:
        """Refuse to replace a vocabulary file that no build wrote."""
        ours = {entry for manifest in self._history().values() for entry in manifest.vocab_files.items()}
        for name, content in files.items():
            path = self.folder / name
            if path.exists() and (name, digest_of(path)) not in {*ours, (name, digest_of(content))}:
                raise self._not_ours(name)

    def commit(self, corpora: list[Corpus], vocab: Vocab, **about: Any) -> Store:
        """Make these corpora the store. `about` holds the manifest's other fields. What is unchanged is not touched."""
        files = vocab.files()
        self.check_names_are_free(files)
        digests = {name: digest_of(content) for name, content in sorted(files.items())}
        content = Manifest(corpora=corpora, vocab=vocab.info, vocab_files=digests, **about).encode()
        manifest = Manifest.decode(content, "The new manifest")
        if self.earlier:
            self._record(self.earlier.encode())
        self._record(content)
        for name, digest in digests.items():
            if not _holds(copy := self.private.vocab_file(digest, name), files[name]):
                write(copy, files[name], durable=True)
        public = {MANIFEST: content, **files, CARD: card(manifest, self._card(), self._card_was_for()).encode()}
        changed = [name for name, data in public.items() if not _holds(self.folder / name, data)]
        for name in changed:  # first, so that a full disk stops the build while the old store stands
            write(self.private.work / "public" / name, public[name], durable=True)
        moved = [shard for shard in manifest.shards if shards.waiting(self.folder, shard).exists()]
        for shard in moved:
            _move(shards.waiting(self.folder, shard), self.folder / shard.path)
        if lost := [shard.path for shard in manifest.shards if not shards.is_in_place(self.folder, shard)]:
            self._discard(self.private.work)
            raise HfmultiError(f"{self.folder / lost[0]} was removed while it was being built. Run the build again.")
        for folder in {(self.folder / shard.path).parent for shard in moved}:
            sync(folder)
        for name in changed:
            _move(self.private.work / "public" / name, self.folder / name)
        sync(self.folder)
        store = Store(self.folder, content).leased()
        self._sweep(store)
        return store

    def _record(self, manifest: bytes) -> None:
        if not (path := self.private.manifest(digest_of(manifest))).exists():
            write(path, manifest, durable=True)

    def _history(self) -> dict[Path, Manifest]:
        """Every manifest whose files may still be here: the current one, replaced ones and those of killed builds."""
        history = {self.folder / MANIFEST: self.earlier} if self.earlier else {}
        for path in self.private.manifest("").parent.glob("*.json"):
            with suppress(HfmultiError):
                history[path] = Manifest.decode(path.read_bytes(), path)
        return history

    def _sweep(self, store: Store) -> None:
        self.earlier = store.manifest
        history = self._history()
        listed = store.manifest.files
        for relative, digest in {entry for manifest in history.values() for entry in manifest.files.items()}:
            path = self.folder / relative
            if relative not in listed and path.is_file() and digest_of(path) == digest:
                path.unlink()
                with suppress(OSError):
                    os.removedirs(path.parent)  # stops at the first folder that holds anything
        in_use = {corpus.key for corpus in store.manifest.corpora} | set(listed.values())
        for path in history.keys() - {self.folder / MANIFEST, self.private.manifest(store.digest)}:
            if leases.is_held(path):
                in_use.update(history[path].files.values())
            else:
                path.unlink()
        self._discard(self.private.work)
        derived = [path for kind in ("ids", "vocab", "dropped") for path in self.private.root.glob(f"{kind}/*")]
        self._discard(*(path for path in derived if path.stem not in in_use))
        self._discard(*self.private.root.rglob("*.partial"))

    def _discard(self, *paths: Path) -> None:
        """Moved away first, so that a kill never leaves half of a folder where the whole is expected."""
        trash = self.private.root / "trash"
        for path in filter(Path.exists, paths):
            _move(path, trash / os.urandom(8).hex())
        shutil.rmtree(trash, ignore_errors=True)

    def _card(self) -> str:
        path = self.folder / CARD
        try:
            return path.read_bytes().decode("utf-8-sig") if path.exists() else ""
        except UnicodeDecodeError as error:
            raise HfmultiError(f"{path} is not UTF-8 ({error}). Save it as UTF-8.") from None

    def _card_was_for(self) -> Manifest | None:
        """After a kill between steps 3 and 4, the card is older than the manifest."""
        named = set(re.findall(r"[0-9a-f]{16}(?=\.parquet)", self._card()))
        history = self._history().values()
        return next((old for old in history if {shard.digest[:16] for shard in old.shards} == named), self.earlier)

    def _not_ours(self, name: str) -> HfmultiError:
        return HfmultiError(
            f"{self.folder / name} was not written by a build, and this one would replace it. "
            "Move it away, or build into another folder."
        )


def _holds(path: Path, content: bytes) -> bool:
    return path.is_file() and path.stat().st_size == len(content) and path.read_bytes() == content


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    source.replace(target)

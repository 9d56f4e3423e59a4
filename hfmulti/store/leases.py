"""How a build learns that an earlier version of the store is still being read, and so spares its ids.

A reader holds a shared lock on the private copy of its manifest. The system lets go of it when the reader dies.
"""

import fcntl
import os
import weakref
from contextlib import suppress
from pathlib import Path


def hold(path: Path, owner: object) -> None:
    """Until `owner` is collected. A store that was copied or downloaded has no such file, and needs no lease."""
    with suppress(OSError):
        descriptor = os.open(path, os.O_RDONLY)
        weakref.finalize(owner, os.close, descriptor)
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)


def is_held(path: Path) -> bool:
    with path.open("r+b") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:  # held, or a file system without locks, where nobody can tell
            return True
    return False

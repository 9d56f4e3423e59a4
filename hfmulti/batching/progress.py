"""How far a stream has come: in this process, in its loader workers, and in a saved state."""

import multiprocessing
from collections.abc import Mapping
from multiprocessing.context import get_spawning_popen
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np

from hfmulti.errors import HfmultiError
from hfmulti.rows.selection import Ints

FORMAT = 1
_Count = Annotated[int, msgspec.Meta(ge=0, le=2**56)]


class Place(NamedTuple):
    """A point between two steps, the same on every rank."""

    position: int = 0  # the rows that all ranks together have been handed
    run_start: int = 0  # where the present run of `epochs` began


class State(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    format: int
    position: _Count
    run_start: _Count
    stream: dict[str, Any]  # all that decides the batches
    worker_skips: Annotated[int, msgspec.Meta(ge=0, le=2**16)] | None = None  # the steps before a loader worker's next

    @classmethod
    def read(cls, saved: Mapping[str, Any], stream: dict[str, Any]) -> "State":
        if isinstance(saved, Mapping) and isinstance(version := saved.get("format"), int) and version > FORMAT:
            raise HfmultiError(f"The state has format {version}, newer than this hfmulti's {FORMAT}. Upgrade hfmulti.")
        try:
            state = msgspec.convert(saved, cls)
        except msgspec.ValidationError as error:
            raise HfmultiError(f"This is not a state from `state_dict`: {error}.") from None
        if differences := [
            f"{name} differs" if isinstance(now, str) else f"{name} was {state.stream.get(name)!r} and is {now!r}"
            for name, now in stream.items()
            if state.stream.get(name) != now
        ]:
            raise HfmultiError(f"The state belongs to another stream: {'; '.join(differences)}.")
        return state


class WorkerLog:
    """What loader workers did, in shared memory, since they work on copies of the stream and are then thrown away.

    Each has a cell: 0 if it never ran, `UNFINISHED` while it runs or if it was stopped, else where its last run ended.
    """

    UNFINISHED = -1
    _SHAPE = (64, 256)  # ranks that may share one stream on a machine, and the workers of each

    def __init__(self, shared: Any = None) -> None:
        self._shared = shared or multiprocessing.RawArray("q", self._SHAPE[0] * self._SHAPE[1])

    def __reduce__(self) -> tuple[Any, ...]:
        return WorkerLog, (self._shared if get_spawning_popen() else None,)  # any other copy leads its own life

    def cells(self, rank: int) -> Ints:
        ranks, workers = self._SHAPE
        return np.frombuffer(self._shared, np.int64, workers, rank % ranks * workers * 8)

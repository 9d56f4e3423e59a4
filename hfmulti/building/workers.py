"""Running units of work on an executor: threads here, or a Dask cluster.

A unit is a picklable function of its arguments and of files in the store's folder. It writes each file atomically
and with the same bytes every time, so it does no harm when it is run twice, or killed.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from tqdm.auto import tqdm

from hfmulti.errors import HfmultiError

T = TypeVar("T")

_IN_FLIGHT = 4096  # enough for any cluster, and little for its scheduler to hold


@dataclass
class Workers:
    executor: Executor
    progress: bool
    in_flight: int  # the most units that are submitted and whose results are not yet taken
    running: set[Future[Any]] = field(default_factory=set)

    def each(self, title: str, units: Sequence[Callable[[], T]], sizes: Sequence[int] = ()) -> Iterator[tuple[int, T]]:
        """Yield each unit's index and result as it finishes. The largest, by `sizes` in bytes, start first."""
        sizes = sizes if any(sizes) else ()
        weights = sizes or [1] * len(units)
        queued = sorted(range(len(units)), key=lambda index: (weights[index], -index))
        finished: SimpleQueue[tuple[int, Future[T]]] = SimpleQueue()
        shown = self.progress and bool(title and units)
        unit = "B" if sizes else "it"
        with tqdm(desc=title, total=sum(weights), unit=unit, unit_scale=bool(sizes), disable=not shown) as bar:
            while queued or self.running:
                while queued and len(self.running) < self.in_flight:
                    index = queued.pop()
                    self.running.add(future := self.executor.submit(units[index]))
                    future.add_done_callback(partial(lambda index, done: finished.put((index, done)), index))
                bar.update(0)
                with suppress(Empty):
                    index, future = finished.get(timeout=1)
                    self.running.remove(future)
                    result = future.result()
                    bar.update(weights[index])
                    yield index, result

    def all(self, title: str, units: Sequence[Callable[[], T]], sizes: Sequence[int] = ()) -> list[T]:
        results = dict(self.each(title, units, sizes))
        return [results[index] for index in range(len(units))]

    @contextmanager
    def meanwhile(self, title: str) -> Iterator[None]:
        """Show a step that runs here, not on the workers."""
        with tqdm(desc=title, total=1, disable=not self.progress) as bar:
            yield
            bar.update()

    def stop(self) -> None:
        """Cancel what has not begun, and wait for the rest: nothing may write once the store is unlocked."""
        wait([future for future in list(self.running) if not future.cancel()])


@contextmanager
def start_workers(executor: Any, scheduler: Any, threads: int | None, progress: bool) -> Iterator[Workers]:
    """An executor or a client that the caller passed is left open."""
    if sum(choice is not None for choice in (executor, scheduler, threads)) > 1:
        raise HfmultiError("Give only one of executor=, scheduler= and workers=.")
    if threads is not None and (not isinstance(threads, int) or threads < 1):
        raise HfmultiError(f"workers must be a number of threads, at least 1, not {threads!r}.")
    with ExitStack() as stack:
        in_flight = _IN_FLIGHT
        if scheduler is not None:
            executor = scheduler if hasattr(scheduler, "get_executor") else stack.enter_context(_connect(scheduler))
        if hasattr(executor, "get_executor"):
            executor = executor.get_executor(pure=False)
        elif executor is None:
            cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
            threads = threads or cores or 1
            executor, in_flight = stack.enter_context(ThreadPoolExecutor(threads, "hfmulti")), 2 * threads
        elif not hasattr(executor, "submit"):
            raise HfmultiError(f"executor must be a concurrent.futures executor or a Dask client, not {executor!r}.")
        workers = Workers(executor, progress, in_flight)
        stack.callback(workers.stop)
        yield workers


def _connect(scheduler: Any) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise HfmultiError("A scheduler needs Dask: pip install 'hfmulti[cluster]'.") from None
    try:
        return Client(scheduler, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise HfmultiError(f"No Dask scheduler answers at {scheduler}: {error}") from None

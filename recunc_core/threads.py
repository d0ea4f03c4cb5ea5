"""Running work that releases the GIL on all cores."""

import os
import threading
from collections.abc import Callable, Generator, Hashable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Generic, TypeVar

import psutil
from threadpoolctl import ThreadpoolController

Task = TypeVar("Task")
Result = TypeVar("Result")

_POOL = "recunc-pool"


def core_count() -> int:
    process = psutil.Process()
    return len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else os.cpu_count() or 1


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()  # finding the loaded libraries takes longer than a small task


def free_cores() -> int:
    """Return the cores that this thread may use: all, or one inside `side_by_side`."""
    return 1 if threading.current_thread().name.startswith(_POOL) else core_count()


def side_by_side(work: Callable[[Task], Result], tasks: Sequence[Task]) -> Iterator[Result]:
    """Map `work` over the tasks, with a thread a core. A nested call adds no threads."""
    workers = min(free_cores(), len(tasks))
    if workers < 2:
        yield from map(work, tasks)
        return
    with _libraries().limit(limits=1, user_api="blas"), ThreadPoolExecutor(workers, _POOL) as pool:
        yield from pool.map(work, tasks)


def spans(count: int, size: int) -> list[slice]:
    """Return slices of at most `size` that cover `range(count)`."""
    size = max(size, 1)
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


class Memo(Generic[Result]):
    """Keeps the last few results. A thread that wants one that is being made waits for it."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.lock = threading.Lock()
        self.slots: dict[Hashable, tuple[threading.Lock, list[Result]]] = {}

    def get(self, key: Hashable, make: Callable[[], Result]) -> Result:
        with self.lock:
            making, made = self.slots.pop(key, (threading.Lock(), []))
            self.slots[key] = making, made  # now the newest
            if len(self.slots) > self.size:
                del self.slots[next(iter(self.slots))]
        with making:
            if not made:
                made.append(make())
            return made[0]


def ahead(tasks: Iterator[Task]) -> Generator[Task]:
    """Yield the same tasks, each made by another thread while the one before it is used."""
    with ThreadPoolExecutor(1) as maker:
        coming = maker.submit(next, tasks, None)
        while (task := coming.result()) is not None:
            coming = maker.submit(next, tasks, None)
            yield task

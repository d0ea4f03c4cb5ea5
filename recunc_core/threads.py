"""Running work that releases the GIL on all cores."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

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


def side_by_side(work: Callable[[Task], Result], tasks: Sequence[Task]) -> Iterator[Result]:
    """`map`, with a thread a core. Called from one of those threads, it adds no more."""
    workers = min(core_count(), len(tasks))
    if workers < 2 or threading.current_thread().name.startswith(_POOL):
        yield from map(work, tasks)
        return
    with _libraries().limit(limits=1, user_api="blas"), ThreadPoolExecutor(workers, _POOL) as pool:
        yield from pool.map(work, tasks)


def spans(count: int, size: int) -> list[slice]:
    size = max(size, 1)
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]

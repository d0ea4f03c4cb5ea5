"""What the benchmarks share: real data, a cache of their own, timing, and peak memory."""

import multiprocessing
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import Any, TypeAlias, TypeVar
from unittest.mock import patch

import psutil

import recunc_core as recunc
from recunc_core.storage.datasets import Dataset

Result = TypeVar("Result")
Row: TypeAlias = dict[str, Any]


def real_source(name: str) -> Path | str:
    """Return a dataset's ratings or folder under RECUNC_DATA, or else its name in the catalogue."""
    folder = (Path(os.environ.get("RECUNC_DATA", "")) / name).resolve()
    return next(folder.glob("ratings.*"), folder) if folder.is_dir() else name


def real_dataset(name: str) -> Dataset:
    source = real_source(name)
    is_file = isinstance(source, Path) and source.is_file()
    titles = next(Path(source).parent.glob("movies.*"), None) if is_file else None
    return recunc.load(source, name=name, items=titles) if titles else recunc.load(source)


@contextmanager
def empty_cache() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, RECUNC_CACHE=folder):
        yield Path(folder)


def timed(work: Callable[..., Result], *arguments: Any, **options: Any) -> tuple[float, Result]:
    started = time.perf_counter()
    result = work(*arguments, **options)
    return time.perf_counter() - started, result


def typical_seconds(work: Callable[[], object], repeats: int = 5) -> float:
    """The median, after one call that compiles and warms."""
    work()
    return median(timed(work)[0] for _ in range(repeats))


def in_child(work: Callable[..., Result], *arguments: Any) -> tuple[float, float, Result]:
    """Seconds, peak GB and the result, from a new process."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as child:
        return child.submit(_watched, work, *arguments).result()


def _watched(work: Callable[..., Result], *arguments: Any) -> tuple[float, float, Result]:
    seconds, result = timed(work, *arguments)
    return seconds, _peak_bytes() / 1e9, result


def _peak_bytes() -> int:
    if sys.platform == "win32":
        return int(psutil.Process().memory_info().peak_wset)
    if sys.platform == "linux":  # there, getrusage would count the parent's peak too
        return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def compared(work: str, ours: float, baseline: str, theirs: float, **more: Any) -> Row:
    times = {"seconds": ours, "baseline": baseline, "its seconds": theirs}
    return {"work": work, **times, "times as fast": theirs / ours, **more}

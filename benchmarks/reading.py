"""Time and peak memory of reading a large CSV file, beside pandas.read_csv on the same file.

python -m benchmarks.reading [ROWS]
"""

import json
import multiprocessing
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
from pyarrow import csv

from recunc_core.data.sources import read_interactions

ROWS = 20_000_000
TARGET_SECONDS = 30
TARGET_GB = 3
USERS, ITEMS = 140_000, 27_000
BLOCK = 1_000_000


def write_ratings(path: Path, rows: int) -> None:
    """Shaped like MovieLens 20M, but harder: in no order, and with repeated pairs."""
    random = np.random.default_rng(0)
    with path.open("wb") as file:
        for start in range(0, rows, BLOCK):
            size = min(BLOCK, rows - start)
            block = {
                "userId": random.integers(USERS, size=size),
                "movieId": (ITEMS * random.random(size) ** 2).astype(np.int64),
                "rating": random.integers(1, 11, size) / 2,
                "timestamp": random.integers(800_000_000, 1_430_000_000, size),
            }
            csv.write_csv(pa.table(block), file, csv.WriteOptions(include_header=start == 0))


def peak_bytes() -> int:
    if sys.platform == "win32":
        return int(psutil.Process().memory_info().peak_wset)
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else peak * 1024


def timed_read(reader: str, path: Path) -> tuple[int, float, int]:
    start = time.perf_counter()
    if reader == "pandas":
        rows = len(pd.read_csv(path))
    else:
        data = read_interactions(path)
        rows = data.matrix.nnz + sum(data.dropped.values())
    return rows, time.perf_counter() - start, peak_bytes()


def in_child(reader: str, path: Path) -> tuple[int, float, int]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as child:
        return child.submit(timed_read, reader, path).result()


def measure(rows: int = ROWS) -> list[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "generated.csv")
        write_ratings(path, rows)
        _, pandas_seconds, pandas_peak = in_child("pandas", path)
        rows_read, seconds, peak = in_child("recunc", path)
    if rows_read != rows:
        raise RuntimeError(f"{rows_read:,} of {rows:,} rows are accounted for")
    return [
        {
            "name": f"read {rows:,} CSV rows",
            "seconds": round(seconds, 2),
            "peak_gb": round(peak / 1e9, 2),
            "pandas_seconds": round(pandas_seconds, 2),
            "pandas_peak_gb": round(pandas_peak / 1e9, 2),
            "ratio_to_pandas": round(seconds / pandas_seconds, 2),
            "target_seconds": TARGET_SECONDS,
            "target_gb": TARGET_GB,
        }
    ]


if __name__ == "__main__":
    print(json.dumps(measure(*map(int, sys.argv[1:2])), indent=2))

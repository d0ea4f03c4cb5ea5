"""Time and peak memory of reading a large CSV file, beside pandas.read_csv on the same file."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from benchmarks.harness import Row, compared, in_child
from recunc_core.data.reading.sources import read_events

ROWS = 20_000_000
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


def rows_by_pandas(path: Path) -> int:
    return len(pd.read_csv(path))


def rows_by_recunc(path: Path) -> int:
    data = read_events(path).interactions()
    return int(data.matrix.nnz) + sum(data.dropped.values())


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "generated.csv")
        write_ratings(path, ROWS)
        theirs, their_peak, _ = in_child(rows_by_pandas, path)
        ours, peak, rows = in_child(rows_by_recunc, path)
    if rows != ROWS:
        raise RuntimeError(f"{rows:,} of {ROWS:,} rows are accounted for")
    memory = {"GB": peak, "its GB": their_peak}
    yield compared(f"read {ROWS:,} CSV rows", ours, "pandas.read_csv", theirs, **memory)

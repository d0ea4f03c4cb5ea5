"""Time and peak memory of reading and importing a large CSV file, beside pandas.read_csv."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

import recunc_core as recunc
from benchmarks.harness import Row, empty_cache, in_child
from recunc_core.data.reading.options import ReadOptions
from recunc_core.data.reading.sources import read_source

ROWS = 10_000_000
USERS, ITEMS = 140_000, 27_000
BLOCK = 1_000_000
REPEATS = 2


def write_ratings(path: Path, *, text_ids: bool) -> None:
    """Write ratings with dates and clocks, in no order and with some repeated pairs."""
    random = np.random.default_rng(0)
    user_ids = pa.array([f"A{n * 7**15:016X}" if text_ids else str(n) for n in range(USERS)])
    item_ids = pa.array([f"B0{n * 7**6:08X}" if text_ids else str(n) for n in range(ITEMS)])
    with path.open("wb") as file:
        file.write(b"userId,movieId,rating,timestamp\n")
        for _ in range(ROWS // BLOCK):
            block = {
                "user": user_ids.take(random.integers(USERS, size=BLOCK)),
                "item": item_ids.take((ITEMS * random.random(BLOCK) ** 2).astype(np.int64)),
                "rating": random.integers(1, 11, BLOCK) / 2,
                "time": random.integers(800_000_000, 1_430_000_000, BLOCK).astype("datetime64[s]"),
            }
            plain = csv.WriteOptions(include_header=False, quoting_style="none")
            csv.write_csv(pa.table(block), file, plain)


def by_pandas(path: Path) -> int:
    """Leaves the dates as text."""
    return len(pd.read_csv(path))


def by_pandas_with_dates(path: Path) -> int:
    return len(pd.read_csv(path, parse_dates=["timestamp"]))


def read(path: Path) -> int:
    data = read_source(path, ReadOptions())[0].interactions()
    return int(data.matrix.nnz) + sum(data.dropped.values())


def read_and_store(path: Path) -> int:
    with empty_cache():
        dataset = recunc.load(path)
    return dataset.interactions + sum(dataset.dropped.values())


def measure() -> Iterator[Row]:
    """Yield the quickest of a few runs of each way, each in a new process."""
    for ids in ("number", "text"):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "generated.csv")
            write_ratings(path, text_ids=ids == "text")
            ways = (by_pandas, by_pandas_with_dates, read, read_and_store)
            best = {way: min(in_child(way, path) for _ in range(REPEATS)) for way in ways}
        for way, (seconds, peak, rows) in best.items():
            if rows != ROWS:
                raise RuntimeError(f"{rows:,} of {ROWS:,} rows are accounted for")
            yield {
                "work": f"{ROWS:,} rows, {ids} ids: {way.__name__.replace('_', ' ')}",
                "seconds": seconds,
                "times pandas": seconds / best[by_pandas][0],
                "times pandas with dates": seconds / best[by_pandas_with_dates][0],
                "GB": peak,
            }

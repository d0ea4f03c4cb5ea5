"""Opening delimited text, JSON Lines, Parquet, workbooks and data frames as tables."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from recunc_core.errors import RecuncError
from recunc_core.reading import archives, limits
from recunc_core.reading.parquet import parquet_table
from recunc_core.reading.scratch import scratch_folder
from recunc_core.reading.table import Table, as_text, objects_text
from recunc_core.reading.text_files import plain_name, text_blocks, write_blocks
from recunc_core.reading.text_tables import delimited_table, json_table, with_numbers_as_typed
from recunc_core.reading.workbooks import workbook_table

JSON_ENDINGS = (".jsonl", ".ndjson", ".json")
PARQUET_ENDINGS = (".parquet", ".pq")
WORKBOOK_ENDINGS = (".xlsx", ".xlsm", ".xls", ".ods")
TEXT_ENDINGS = (".csv", ".tsv", ".txt", ".dat", ".inter")
TABLE_ENDINGS = TEXT_ENDINGS + JSON_ENDINGS + PARQUET_ENDINGS + WORKBOOK_ENDINGS


def full_path(path: str | Path) -> Path:
    # pathlib would raise for a name such as `~data.csv`, and resolving would rename a link.
    return Path(os.path.abspath(os.path.expanduser(path)))  # noqa: PTH100, PTH111


@contextmanager
def reading_files(label: str) -> Iterator[Path]:
    """Yield a scratch folder, and explain any failure to get at the user's bytes."""
    try:
        with scratch_folder() as scratch:
            yield Path(scratch)
    except MemoryError as error:
        raise limits.out_of_memory(label) from error
    except (OSError, pa.ArrowException, *archives.UNPACKING_ERRORS) as error:
        if isinstance(error, OSError) and error.strerror:
            cause = f"{error.strerror}. Check the path, its permissions and the free disk space"
        else:
            cause = "it is damaged, cut short or not what its ending says. Save or fetch it again"
        raise RecuncError(f"{label} cannot be read: {cause}.") from error


def open_table(
    source: Path | pd.DataFrame,
    scratch: Path,
    separator: str | None = None,
    *,
    start_only: bool = False,
) -> Table:
    if isinstance(source, pd.DataFrame):
        return _frame_table(source)
    if not source.is_file():
        raise RecuncError(f"There is no file at {source}. Check the path.")
    if source.suffix.lower() in PARQUET_ENDINGS:
        return parquet_table(source)
    if source.suffix.lower() in WORKBOOK_ENDINGS:
        return workbook_table(source)
    blocks = text_blocks(source, start_only=start_only)
    if separator == " ":  # columns that are lined up with several spaces have no empty cells
        blocks = (re.sub(r"(?m)^ +| +(?= )", "", block) for block in blocks)
    is_json = plain_name(source).endswith(JSON_ENDINGS)
    copy = write_blocks(map(with_numbers_as_typed, blocks) if is_json else blocks, scratch)
    if not copy.stat().st_size:
        raise RecuncError(f"{source.name} is empty. Check that it is the right file.")
    if is_json:
        return json_table(source.name, copy)
    return delimited_table(source.name, copy, separator)


def _frame_table(frame: pd.DataFrame) -> Table:
    if any(frame.index.names):
        frame = frame.reset_index([n for n in frame.index.names if n and n not in frame.columns])
    if frame.empty:
        raise RecuncError("The data frame is empty. Give one row for each interaction.")

    def scan(positions: list[int], size: int, first_only: bool) -> Iterator[list[pa.Array]]:
        for start in range(0, len(frame), size):
            yield [_series_text(frame.iloc[start : start + size, place]) for place in positions]

    named = not pd.api.types.is_integer_dtype(frame.columns)
    names = [str(name) for name in frame.columns] if named else [""] * frame.shape[1]
    return Table("the data frame", frame.shape[1], scan, lambda row: row + 1, names)


def _series_text(cells: "pd.Series[Any]") -> pa.Array:
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return _series_text(pd.Series(cells.cat.categories)).take(
            pa.array(cells.cat.codes, mask=cells.isna().to_numpy())
        )
    if cells.dtype.kind in "Oc" and not isinstance(
        cells.dtype, pd.StringDtype | pd.ArrowDtype | pd.PeriodDtype
    ):
        return objects_text(cells.astype(object).where(cells.notna(), "").tolist())
    array = pa.array(cells)
    return as_text(array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array)

"""Opening delimited text, JSON Lines, Parquet, workbooks and data frames as tables."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recunc_core.errors import RecuncError
from recunc_core.reading import archives, limits
from recunc_core.reading.table import Table
from recunc_core.reading.text_files import plain_name, text_blocks, write_blocks
from recunc_core.reading.text_tables import delimited_table, json_table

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
        with tempfile.TemporaryDirectory(prefix="recunc-", ignore_cleanup_errors=True) as scratch:
            yield Path(scratch)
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
        return _parquet_table(source)
    if source.suffix.lower() in WORKBOOK_ENDINGS:
        return _workbook_table(source)
    blocks = text_blocks(source, start_only=start_only)
    if separator == " ":  # columns that are lined up with several spaces have no empty cells
        blocks = (re.sub(r"(?m)^ +| +(?= )", "", block) for block in blocks)
    copy = write_blocks(blocks, scratch)
    if not copy.stat().st_size:
        raise RecuncError(f"{source.name} is empty. Check that it is the right file.")
    if plain_name(source).endswith(JSON_ENDINGS):
        return json_table(source.name, copy)
    return delimited_table(source.name, copy, separator)


def _parquet_table(path: Path) -> Table:
    from pyarrow import parquet

    with path.open("rb") as file:
        about = parquet.ParquetFile(file)
        names = about.schema_arrow.names
        limits.check_count(path.name, "rows", about.metadata.num_rows)

    def scan(positions: list[int], size: int, first_only: bool) -> Iterator[list[pa.Array]]:
        wanted = [names[position] for position in positions]
        with path.open("rb") as file:
            for batch in parquet.ParquetFile(file).iter_batches(size, columns=wanted):
                yield [_text(batch.column(name)) for name in wanted]

    return Table(path.name, len(names), scan, lambda row: row + 1, names)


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


def _workbook_table(path: Path) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook

    if path.suffix.lower() != ".xls":
        archives.check_zip_size(path)
    try:
        with CalamineWorkbook.from_path(path) as book:
            sheets = [
                book.get_sheet_by_name(name).to_python(skip_empty_area=False)
                for name in book.sheet_names
            ]
    except CalamineError as error:
        raise RecuncError(
            f"{path.name} is not a readable workbook ({error}). Save it again, or as CSV."
        ) from error
    # The data is the longest sheet, and any that continue it under the same first row.
    longest = max(sheets, key=len, default=[])
    others = [sheet for sheet in sheets if sheet is not longest and sheet[:1] == longest[:1]]
    rows = longest + [row for sheet in others if sheet and all(sheet[0]) for row in sheet[1:]]
    if not rows:
        raise RecuncError(f"{path.name} is empty. Check that it is the right file.")

    def scan(positions: list[int], size: int, first_only: bool) -> Iterator[list[pa.Array]]:
        for start in range(0, len(rows), size):
            part = rows[start : start + size]
            yield [_objects_text([row[place] for row in part]) for place in positions]

    return Table(path.name, len(rows[0]), scan, lambda row: row + 1)


def _series_text(cells: "pd.Series[Any]") -> pa.Array:
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return _series_text(pd.Series(cells.cat.categories)).take(
            pa.array(cells.cat.codes, mask=cells.isna().to_numpy())
        )
    if cells.dtype.kind in "Oc" and not isinstance(cells.dtype, pd.StringDtype):
        return _objects_text(cells.astype(object).where(cells.notna(), "").tolist())
    array = pa.array(cells)
    return _text(array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array)


def _objects_text(cells: list[Any]) -> pa.Array:
    whole = (int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in cells)
    return pa.array(map(str, whole), pa.string(), size=len(cells))


def _text(cells: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if pa.types.is_floating(cells.type):
        # One missing id turns a column of integers into floats, and 7.0 must stay 7.
        whole = pc.and_(pc.equal(pc.floor(cells), cells), pc.less(pc.abs(cells), 2.0**63))
        digits = pc.if_else(whole, cells, None).cast(pa.int64()).cast(pa.string())
        return pc.coalesce(digits, pc.if_else(pc.is_nan(cells), None, cells).cast(pa.string()))
    if pa.types.is_timestamp(cells.type):
        cells = cells.cast(pa.timestamp(cells.type.unit))  # UTC, with no zone to look up
    try:
        return cells.cast(pa.string())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):  # lists, structs and raw bytes
        return _objects_text(["" if cell is None else cell for cell in cells.to_pylist()])

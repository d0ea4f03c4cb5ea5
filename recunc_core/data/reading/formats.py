"""Opening files and other libraries' frames as tables."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import issparse

from recunc_core.data.reading import archives
from recunc_core.data.reading.options import (
    check_count,
    check_unpacked,
    out_of_memory,
    scratch_folder,
)
from recunc_core.data.reading.table import Table, as_text, objects_text
from recunc_core.data.reading.text import (
    delimited_table,
    json_table,
    plain_name,
    text_blocks,
    with_numbers_as_typed,
    write_blocks,
)
from recunc_core.errors import RecuncError

BYTES_A_VALUE = 8


def parquet_table(path: Path) -> Table:
    from pyarrow import parquet

    with path.open("rb") as file:
        about = parquet.ParquetFile(file)
        names, facts, packed = about.schema_arrow.names, about.metadata, path.stat().st_size
    check_count(path.name, "rows", facts.num_rows)
    groups = [facts.row_group(number) for number in range(facts.num_row_groups)]
    unpacked, coded = 0, []
    for place in range(facts.num_columns):
        column, chunks = facts.schema.column(place), [group.column(place) for group in groups]
        values = sum(chunk.num_values for chunk in chunks) * max(column.length, BYTES_A_VALUE)
        unpacked = max(unpacked, values, sum(group.total_byte_size for group in groups))
        encodings = {encoding for chunk in chunks for encoding in chunk.encodings}
        if column.physical_type == "BYTE_ARRAY" and not any("DELTA" in e for e in encodings):
            coded.append(column.path)
    check_unpacked(path.name, unpacked, packed)

    def scan(positions: list[int], size: int, first_only: bool) -> Iterator[list[pa.Array]]:
        wanted, text_size = [names[position] for position in positions], 0
        with path.open("rb") as file:
            # As codes, so that one long text in every row is noticed before it is copied.
            for batch in parquet.ParquetFile(file, read_dictionary=coded).iter_batches(
                size, columns=wanted
            ):
                for cells in batch.columns:
                    if pa.types.is_dictionary(cells.type):
                        lengths = pc.binary_length(as_text(cells.dictionary)).take(cells.indices)
                        text_size += pc.sum(lengths).as_py() or 0
                check_unpacked(path.name, text_size, packed)
                yield [as_text(batch.column(name)) for name in wanted]

    return Table(path.name, len(names), scan, lambda row: row + 1, names)


Sheet = dict[int, list[Any]]
"""The rows that hold anything, by their number."""

CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]+)(\d+)"')
SMALL_AREA, MOSTLY_EMPTY = 2_000_000, 10
USUAL_WIDTH = 256


def workbook_table(path: Path) -> Table:
    from python_calamine import CalamineError

    if path.suffix.lower() != ".xls":
        archives.check_zip_size(path)
    try:
        sheets = _cell_by_cell(path) if _has_far_cells(path) else _whole(path)
    except (CalamineError, KeyError, SyntaxError, ValueError) as error:
        raise RecuncError(
            f"{path.name} is not a readable workbook ({error}). Save it again, or as CSV."
        ) from error
    # The data is the longest sheet, and any that continue it under the same first row.
    longest = max(sheets, key=len, default={})
    numbers, rows = list(longest), list(longest.values())
    for sheet in sheets:
        if sheet is not longest and 1 in sheet and sheet[1] == longest.get(1) and all(sheet[1]):
            numbers, rows = numbers + list(sheet)[1:], rows + list(sheet.values())[1:]
    if not rows:
        raise RecuncError(f"{path.name} is empty. Check that it is the right file.")

    def scan(positions: list[int], size: int, first_only: bool) -> Iterator[list[pa.Array]]:
        for start in range(0, len(rows), size):
            part = rows[start : start + size]
            yield [
                objects_text([row[p] if p < len(row) else "" for row in part]) for p in positions
            ]

    return Table(path.name, max(map(len, rows)), scan, numbers.__getitem__)


def _whole(path: Path) -> list[Sheet]:
    from python_calamine import CalamineWorkbook

    with CalamineWorkbook.from_path(path) as book:
        grids = (
            book.get_sheet_by_name(n).to_python(skip_empty_area=False) for n in book.sheet_names
        )
        return [
            {n: row for n, row in enumerate(grid, 1) if row.count("") < len(row)} for grid in grids
        ]


def _has_far_cells(path: Path) -> bool:
    """The quick reader fills the whole rectangle around a sheet's cells, however empty it is."""
    if not path.suffix.lower().startswith(".xls") or not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as book:
        for name in (name for name in book.namelist() if "worksheets/" in name):
            letters, last_row, count = set(), 0, 0
            with book.open(name) as sheet:
                while block := sheet.read(1 << 22):
                    cells = CELL.findall(block)
                    letters |= {column for column, _ in cells}
                    last_row = max([last_row, *(int(row) for _, row in cells[-1:])])
                    count += len(cells)
            width = max(
                (sum((c - 64) * 26**n for n, c in enumerate(x[::-1])) for x in letters), default=0
            )
            if width * last_row > max(SMALL_AREA, MOSTLY_EMPTY * count):
                return True
    return False


def _cell_by_cell(path: Path) -> list[Sheet]:
    from openpyxl import load_workbook

    sheets = []
    with path.open("rb") as file:
        for sheet in load_workbook(file, read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()
            rows = enumerate(sheet.iter_rows(values_only=True), 1)
            cut = (
                (n, ["" if c is None else c for c in row[:USUAL_WIDTH]]) for n, row in rows if row
            )
            sheets.append({n: row for n, row in cut if row.count("") < len(row)})
    return sheets


JSON_ENDINGS = (".jsonl", ".ndjson", ".json")
PARQUET_ENDINGS = (".parquet", ".pq")
WORKBOOK_ENDINGS = (".xlsx", ".xlsm", ".xls", ".ods")
TEXT_ENDINGS = (".csv", ".tsv", ".txt", ".dat", ".inter")
TABLE_ENDINGS = TEXT_ENDINGS + JSON_ENDINGS + PARQUET_ENDINGS + WORKBOOK_ENDINGS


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


def as_frame(data: Any) -> pd.DataFrame:
    """A sparse matrix is users × items, and its values are not ratings: they may be any weights."""
    if issparse(data):
        return pd.DataFrame(dict(zip(("user", "item"), data.nonzero(), strict=True)))
    if hasattr(data, "__arrow_c_stream__"):  # Arrow, Polars and DuckDB
        # Arrow's own types, because one null would turn a column of long ids into floats.
        frame: pd.DataFrame = pa.table(data).to_pandas(types_mapper=pd.ArrowDtype)
        return frame
    raise RecuncError(
        f"A {type(data).__name__} cannot be read as data. Give a name, a path, a DataFrame, an "
        "Arrow table or a sparse matrix."
    )


@contextmanager
def reading_files(label: str) -> Iterator[Path]:
    """Yield a scratch folder, and explain any failure to get at the user's bytes."""
    try:
        with scratch_folder() as scratch:
            yield Path(scratch)
    except MemoryError as error:
        raise out_of_memory(label) from error
    except (OSError, pa.ArrowException, *archives.UNPACKING_ERRORS) as error:
        if isinstance(error, OSError) and error.strerror:
            cause = f"{error.strerror}. Check the path, its permissions and the free disk space"
        else:
            cause = "it is damaged, cut short or not what its ending says. Save or fetch it again"
        raise RecuncError(f"{label} cannot be read: {cause}.") from error

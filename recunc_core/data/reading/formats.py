"""Opening each format as a `Table`: delimited text, JSON Lines, Parquet, workbooks and frames."""

import glob
import itertools
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import issparse

from recunc_core.data.reading.files import (
    TEXT_ENDINGS,
    check_zip_size,
    out_of_memory,
    plain_name,
    text_blocks,
    write_blocks,
)
from recunc_core.data.reading.options import check_count, check_unpacked
from recunc_core.data.reading.table import Table, as_text, objects_text, restore
from recunc_core.errors import RecuncError, option

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

# The sniffer would also skip rows that are irregular or begin with "#", so it reads none.
SNIFF = """
SELECT Delimiter, Escape, len(Columns) FROM sniff_csv($path, header = false, all_varchar = true,
    comment = '', quote = '"', null_padding = true, parallel = false {separator})
"""
# Read as plain objects, because DuckDB's own columns lose keys that differ only in case.
ALL_KEYS = "SELECT DISTINCT json_keys(json) FROM read_json_objects($path)"
RESPELLED_NUMBER = re.compile(r'"(?<=\w")\s*:\s*(\d+\.\d+0|\d{19,})(?=\s*[,}])')
END_MARK = "\ufeff"
"""An added last row. A quote that is never closed swallows it, with no other sign."""
CSV_REMEDY = f"Look for a stray quote or an extra cell, or state the {option('separator')}"
JSON_REMEDY = "Write one whole JSON object on each line"

BYTES_PER_VALUE = 8

Sheet = dict[int, list[Any]]
"""The rows that hold anything, by their number."""

CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]+)(\d+)"')
SMALL_AREA = 2_000_000
MOST_AREA_PER_CELL = 10
USUAL_WIDTH = 256

JSON_ENDINGS = (".jsonl", ".ndjson", ".json")
PARQUET_ENDINGS = (".parquet", ".pq")
WORKBOOK_ENDINGS = (".xlsx", ".xlsm", ".xls", ".ods")
TABLE_ENDINGS = TEXT_ENDINGS + JSON_ENDINGS + PARQUET_ENDINGS + WORKBOOK_ENDINGS


def connect() -> "DuckDBPyConnection":
    """Return a DuckDB connection for one thread's use."""
    connection = _database().cursor()
    connection.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
    return connection


def delimited_table(label: str, copy: Path, separator: str | None) -> Table:
    """Open the copy that `write_blocks` made of a delimited file.

    A separator of None is sniffed.
    """
    path = glob.escape(str(copy))
    with _querying(label, CSV_REMEDY) as connection:
        query = SNIFF.format(separator=", sep = $separator" if separator else "")
        arguments = {"path": path} | ({"separator": separator} if separator else {})
        [(separator, escape, width)] = connection.execute(query, arguments).fetchall()
    with copy.open("rb") as raw:
        lines = sum(block.count(b"\n") for block in iter(partial(raw.read, 1 << 24), b""))
        raw.seek(-1, 2)
        if raw.read() != b"\n":
            lines += 1
    with copy.open("a", encoding="utf-8", newline="") as file:
        file.write(f"\n{END_MARK}\n")

    def read(positions: list[int], size: int, first_only: bool) -> Iterator[list[pa.Array]]:
        count = 0
        last = None
        with _querying(label, CSV_REMEDY) as connection:
            rows = connection.read_csv(
                path,
                auto_detect=False,
                header=False,
                columns={f"cell{place}": "VARCHAR" for place in range(width)},
                sep=separator,
                quotechar='"',
                escapechar="\\" if escape == "\\" else '"',
                null_padding=True,
                parallel=False,
            )
            rows = rows.project(", ".join(f"#{place + 1}" for place in [0, *positions]))
            for batch in (rows.limit(size) if first_only else rows).to_arrow_reader(size):
                first, *columns = batch.columns
                count += len(first)
                last = first[-1].as_py()
                end = -1 if last == END_MARK else None
                yield [restore(cells[:end]) for cells in columns]
        if last != END_MARK and not first_only:
            raise RecuncError(
                f"A quote near row {_line_number(copy, max(count - 1, 0))} of {label} is never "
                "closed. Close it, or remove it."
            )

    def scan(positions: list[int], size: int, first_only: bool) -> Iterator[list[pa.Array]]:
        count = 0
        for columns in read(positions, size, first_only):
            count += len(columns[0])
            yield columns
        if not first_only and count < lines:  # blank lines, or cells of several lines
            for columns in read(list(range(width)), size, False):
                _refuse_swallowed_rows(label, columns, separator or ",")

    return Table(label, width, scan, partial(_line_number, copy), can_shift=True)


def open_table(
    source: Path | pd.DataFrame,
    scratch: Path,
    separator: str | None = None,
    *,
    start_only: bool = False,
) -> Table:
    """Open a file by its ending, or a data frame. With `start_only`, text is read only in part."""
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
    is_json = plain_name(source).endswith(JSON_ENDINGS)
    if is_json:  # quoted, because a parser would make one id of 90.750 and 90.75
        blocks = (RESPELLED_NUMBER.sub(r'":"\1"', block) for block in blocks)
    copy = write_blocks(blocks, scratch)
    if not copy.stat().st_size:
        raise RecuncError(f"{source.name} is empty. Check that it is the right file.")
    if is_json:
        return _json_table(source.name, copy)
    return delimited_table(source.name, copy, separator)


def as_frame(data: Any) -> pd.DataFrame:
    """Convert an Arrow table, a dict of columns or a sparse users × items matrix to a data frame.

    A matrix's values are not taken as ratings, since they may be any weights. Negative ones
    are dislikes, and so no interactions.
    """
    if issparse(data):
        return pd.DataFrame(dict(zip(("user", "item"), (data > 0).nonzero(), strict=True)))
    if isinstance(data, dict):
        try:
            return pd.DataFrame(data)
        except (TypeError, ValueError) as error:
            raise RecuncError(f"A dict must hold columns of one length ({error}).") from None
    if hasattr(data, "__arrow_c_stream__"):  # Arrow, Polars and DuckDB
        # Arrow's own types, because one null would turn a column of long ids into floats.
        frame: pd.DataFrame = pa.table(data).to_pandas(types_mapper=pd.ArrowDtype)
        return frame
    raise RecuncError(
        f"A {type(data).__name__} cannot be read as data. Give a name, a path, a DataFrame, an "
        "Arrow table or a sparse matrix."
    )


@cache
def _database() -> "DuckDBPyConnection":
    import duckdb

    # Rows are only streamed through, and without a limit DuckDB keeps the whole file buffered.
    streaming = {"memory_limit": "512MB", "temp_directory": ""}
    return duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1, **streaming})


def _refuse_swallowed_rows(label: str, columns: list[pa.Array], separator: str) -> None:
    """Refuse a cell whose lines look like rows: two stray quotes join all that is between them."""
    width = len(columns)
    for cells in columns:
        for cell in cells.filter(pc.match_substring(cells, "\n")).to_pylist():
            first, *between, last = cell.split("\n")
            lines = between or [first + last]
            rows = sum(line.count(separator) == width - 1 for line in lines)
            if 2 * rows > len(lines) and width > (1 if between else 2):
                raise RecuncError(
                    f"In {label}, the quote before '{first[:40]}' makes one cell of "
                    f"{len(between) + 2:,} lines that look like rows. Remove that quote, or put "
                    "the value in quotes and double it."
                )


def _json_table(label: str, copy: Path) -> Table:
    from duckdb import ColumnExpression, ConstantExpression, FunctionExpression

    path = glob.escape(str(copy))
    spellings: dict[str, dict[str, str]] = {}
    with _querying(label, JSON_REMEDY) as connection:
        for (keys,) in connection.execute(ALL_KEYS, {"path": path}).fetchall():
            for key in keys or ():
                pointer = "/" + key.replace("~", "~0").replace("/", "~1")
                spellings.setdefault(key.lower(), {})[key] = pointer
    if not spellings:
        raise RecuncError(f"{label} is not a regular table. {JSON_REMEDY}.")
    columns = list(spellings.values())

    def scan(positions: list[int], size: int, first_only: bool) -> Iterator[list[pa.Array]]:
        pointers = [pointer for place in positions for pointer in columns[place].values()]
        with _querying(label, JSON_REMEDY) as connection:
            # Constants, because a query with parameters is not streamed.
            cell, wanted = ColumnExpression("json"), ConstantExpression(pointers)
            rows = connection.table_function("read_json_objects", [path]).project(
                FunctionExpression("json_extract_string", cell, wanted)
            )
            for batch in (rows.limit(size) if first_only else rows).to_arrow_reader(size):
                cells = (pc.list_element(batch.column(0), n) for n in range(len(pointers)))
                yield [pc.coalesce(*itertools.islice(cells, len(columns[p]))) for p in positions]

    names = [next(iter(column)) for column in columns]
    return Table(label, len(names), scan, partial(_line_number, copy), names)


@contextmanager
def _querying(label: str, remedy: str) -> Iterator["DuckDBPyConnection"]:
    """Yield a connection, and explain its errors as faults of the user's table."""
    import duckdb

    try:
        with connect() as connection:
            yield connection
    except (duckdb.Error, OSError, pa.ArrowException) as error:
        if isinstance(error, MemoryError) or "Out of Memory" in str(error):
            raise out_of_memory(label) from error
        if re.search("maximum.(line|object).size", str(error), re.IGNORECASE):
            remedy = "One of its lines is megabytes long: shorten it, or look for a stray quote"
        line = re.search(r"line:? (\d+)", str(error), re.IGNORECASE)
        where = f" near row {line[1]}" if line else ""
        raise RecuncError(f"{label} is not a regular table{where}. {remedy}.") from error


def _line_number(copy: Path, row: int) -> int:
    """Return the line that an editor shows for a row. DuckDB passes over blank lines."""
    with copy.open("rb") as file:
        numbers = (number for number, line in enumerate(file, 1) if line != b"\n")
        return next(itertools.islice(numbers, row, None), row + 1)


def _parquet_table(path: Path) -> Table:
    from pyarrow import parquet

    with path.open("rb") as file:
        opened = parquet.ParquetFile(file)
        names = opened.schema_arrow.names
        metadata = opened.metadata
    packed = path.stat().st_size
    check_count(path.name, "rows", metadata.num_rows)
    groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
    check_unpacked(path.name, sum(group.total_byte_size for group in groups), packed)
    coded = []
    for place, column in enumerate(metadata.schema):
        chunks = [group.column(place) for group in groups]
        values = sum(chunk.num_values for chunk in chunks)
        check_unpacked(path.name, values * max(column.length, BYTES_PER_VALUE), packed)
        is_delta = any("DELTA" in encoding for chunk in chunks for encoding in chunk.encodings)
        if column.physical_type == "BYTE_ARRAY" and not is_delta:
            coded.append(column.path)

    def scan(positions: list[int], size: int, first_only: bool) -> Iterator[list[pa.Array]]:
        wanted = [names[position] for position in positions]
        text_size = 0
        with path.open("rb") as file:
            # As codes, so that one long text in every row is noticed before it is copied.
            reader = parquet.ParquetFile(file, read_dictionary=coded)
            for batch in reader.iter_batches(size, columns=wanted):
                for cells in batch.columns:
                    if pa.types.is_dictionary(cells.type):
                        lengths = pc.binary_length(as_text(cells.dictionary)).take(cells.indices)
                        text_size += pc.sum(lengths).as_py() or 0
                check_unpacked(path.name, text_size, packed)
                yield [as_text(batch.column(name)) for name in wanted]

    return Table(path.name, len(names), scan, lambda row: row + 1, names)


def _workbook_table(path: Path) -> Table:
    from python_calamine import CalamineError

    if path.suffix.lower() != ".xls":
        check_zip_size(path)
    try:
        sheets = _read_sparse_sheets(path) if _has_far_cells(path) else _read_sheets(path)
    except (CalamineError, KeyError, SyntaxError, ValueError) as error:
        raise RecuncError(
            f"{path.name} is not a readable workbook ({error}). Save it again, or as CSV."
        ) from error
    # The data is the longest sheet, and any that continue it under the same first row.
    longest = max(sheets, key=len, default={})
    numbers, rows = list(longest), list(longest.values())
    for sheet in sheets:
        if sheet is not longest and 1 in sheet and sheet[1] == longest.get(1) and all(sheet[1]):
            numbers += list(sheet)[1:]
            rows += list(sheet.values())[1:]
    if not rows:
        raise RecuncError(f"{path.name} is empty. Check that it is the right file.")

    def scan(positions: list[int], size: int, first_only: bool) -> Iterator[list[pa.Array]]:
        for start in range(0, len(rows), size):
            part = rows[start : start + size]
            yield [
                objects_text([row[p] if p < len(row) else "" for row in part]) for p in positions
            ]

    return Table(path.name, max(map(len, rows)), scan, numbers.__getitem__)


def _read_sheets(path: Path) -> list[Sheet]:
    from python_calamine import CalamineWorkbook

    with CalamineWorkbook.from_path(path) as book:
        grids = (
            book.get_sheet_by_name(n).to_python(skip_empty_area=False) for n in book.sheet_names
        )
        return [
            {n: row for n, row in enumerate(grid, 1) if row.count("") < len(row)} for grid in grids
        ]


def _has_far_cells(path: Path) -> bool:
    """Return whether a sheet is nearly all empty. The quick reader would fill its rectangle."""
    if not path.suffix.lower().startswith(".xls") or not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as book:
        for name in (name for name in book.namelist() if "worksheets/" in name):
            columns: set[bytes] = set()
            height = count = 0
            with book.open(name) as sheet:
                while block := sheet.read(1 << 22):
                    if cells := CELL.findall(block):
                        columns.update(letters for letters, _ in cells)
                        height = max(height, int(cells[-1][1]))
                        count += len(cells)
            width = max(map(_column_number, columns), default=0)
            if width * height > max(SMALL_AREA, MOST_AREA_PER_CELL * count):
                return True
    return False


def _column_number(letters: bytes) -> int:
    """Return 1 for A, and 27 for AA."""
    return sum((letter - ord("A") + 1) * 26**n for n, letter in enumerate(reversed(letters)))


def _read_sparse_sheets(path: Path) -> list[Sheet]:
    from openpyxl import load_workbook

    sheets = []
    with path.open("rb") as file:
        for sheet in load_workbook(file, read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()
            filled = {}
            for number, row in enumerate(sheet.iter_rows(values_only=True), 1):
                cells = ["" if cell is None else cell for cell in row[:USUAL_WIDTH]]
                if cells.count("") < len(cells):
                    filled[number] = cells
            sheets.append(filled)
    return sheets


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

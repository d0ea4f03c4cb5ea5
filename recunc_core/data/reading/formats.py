"""Opening any file or data frame as a `Table`. Interactions and all side files come through it."""

import codecs
import itertools
import json
import re
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from recunc_core.data.reading.delimited import FIRST_LINES, delimited_table
from recunc_core.data.reading.files import LONGEST_LINE, check_zip_size, plain_name, text_blocks
from recunc_core.data.reading.headers import Vocabulary, find_header
from recunc_core.data.reading.options import ReadOptions, check_count, check_unpacked
from recunc_core.data.reading.table import Table, as_text, objects_text, stacked
from recunc_core.errors import RecuncError

NEXT_OBJECT = re.compile(r"[\s,\[]*(?=\{)")
BATCH_ROWS = 20_000
BYTES_PER_VALUE = 8

CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]+)(\d+)"')
USUAL_WIDTH = 256
SMALL_AREA = 2_000_000
MOST_AREA_PER_CELL = 10

TEXT_ENDINGS = (".csv", ".tsv", ".txt", ".dat", ".inter")
JSON_ENDINGS = (".jsonl", ".ndjson", ".json")
PARQUET_ENDINGS = (".parquet", ".pq")
WORKBOOK_ENDINGS = (".xlsx", ".xlsm", ".xls", ".ods")
TABLE_ENDINGS = TEXT_ENDINGS + JSON_ENDINGS + PARQUET_ENDINGS + WORKBOOK_ENDINGS


def open_table(source: object, expected: list[Vocabulary], options: ReadOptions) -> Table:
    """Open a file by its ending, or what `as_frame` takes. `expected` names mark a header."""
    if not isinstance(source, Path):
        return _frame_table("the data frame", as_frame(source))
    if not source.is_file():
        raise RecuncError(f"There is no file at {source}. Check the path.")
    ending = source.suffix.lower()
    if ending in PARQUET_ENDINGS:
        return _parquet_table(source)
    if ending in WORKBOOK_ENDINGS:
        return _workbook_table(source, expected, options.header)
    if ending == ".npz":
        return _frame_table(source.name, as_frame(_stored_matrix(source)))
    if plain_name(source).endswith(JSON_ENDINGS):
        return _json_table(source)
    return delimited_table(source.name, partial(text_blocks, source), expected, options)


def as_frame(data: Any) -> pd.DataFrame:
    """Convert a Polars frame, an Arrow table, a dict or a sparse users × items matrix.

    A dict holds columns, or each user's items. A matrix's values may be any weights, so they are
    not taken as ratings.
    """
    if isinstance(data, pd.DataFrame):
        return data
    if sparse.issparse(data):
        users, items, weights = sparse.find(data)
        frame = pd.DataFrame({"user": users, "item": items, "weight": weights})
        return frame.assign(dislike=~(weights > 0))
    if isinstance(data, dict) and len(data) > 1 and all(re.search(r"[\d@]", str(k)) for k in data):
        return pd.DataFrame({"user": list(data), "items": list(data.values())})
    if isinstance(data, dict):
        try:
            return pd.DataFrame(data)
        except (TypeError, ValueError) as error:
            raise RecuncError(f"A dict must hold columns of one length ({error}).") from None
    if hasattr(data, "__arrow_c_stream__") and hasattr(data, "columns"):
        # Arrow's own types, because one null would turn a column of long ids into floats.
        return pd.DataFrame(pa.table(data).to_pandas(types_mapper=pd.ArrowDtype))
    raise RecuncError(
        f"A {type(data).__name__} cannot be read as a table. Give a name, a path, a DataFrame, an "
        "Arrow table or a sparse matrix."
    )


def _json_table(path: Path) -> Table:
    """Open JSON objects, one a line or in an array. Keys that differ in case are one column."""
    first = list(itertools.islice(_json_objects(path), 2))
    if len(first) == 1 and all(isinstance(value, list | dict) for value in first[0].values()):
        return _frame_table(path.name, as_frame(first[0]))  # whole columns, or each user's items
    names: dict[str, str] = {}
    for key in dict.fromkeys(itertools.chain.from_iterable(_json_objects(path))):
        names.setdefault(key.lower(), key)
    if not names:
        raise RecuncError(f"{path.name} holds no JSON object with a field. Check the file.")

    def read(places: list[int]) -> list[pa.ChunkedArray]:
        keys = [list(names)[place] for place in places]
        rows = ({key.lower(): value for key, value in row.items()} for row in _json_objects(path))
        batches = []
        while batch := list(itertools.islice(rows, BATCH_ROWS)):
            batches.append([objects_text([row.get(key) for row in batch]) for key in keys])
        return stacked(batches, len(keys))

    return Table(path.name, list(names.values()), read)


def _json_objects(path: Path) -> Iterator[dict[str, Any]]:
    decoder = json.JSONDecoder(parse_float=str, parse_int=str)  # 90.750 and 90.75 are two ids
    text = ""
    for block in codecs.iterdecode(text_blocks(path), "utf-8"):
        text += block
        end = 0
        with suppress(ValueError, RecursionError):  # the object may go on in the next block
            while start := NEXT_OBJECT.match(text, end):
                found, end = decoder.raw_decode(text, start.end())
                yield found
        text = text[end:]
        if len(text) > LONGEST_LINE:
            break
    if rest := text.strip(" \t\n[],"):
        raise RecuncError(
            f"{path.name} is not a regular table from '{' '.join(rest[:60].split())}' on. Write "
            "one whole JSON object on each line."
        )


def _parquet_table(path: Path) -> Table:
    from pyarrow import parquet

    pa.array(pd.PeriodIndex([], freq="D").array)  # makes pandas tell Arrow what a period is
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

    def read(places: list[int]) -> list[pa.ChunkedArray]:
        wanted = [names[place] for place in places]
        with path.open("rb") as file:
            # As codes, so that one long text in every row is noticed before it is copied.
            reader = parquet.ParquetFile(file, read_dictionary=coded)
            batches = list(reader.iter_batches(BATCH_ROWS, columns=wanted))
        text_size = 0
        for cells in (cells for batch in batches for cells in batch.columns):
            if pa.types.is_dictionary(cells.type):
                lengths = pc.binary_length(as_text(pa.chunked_array([cells.dictionary])))
                text_size += pc.sum(lengths.take(cells.indices)).as_py() or 0
        check_unpacked(path.name, text_size, packed)
        parts = [[batch[name] for batch in batches] or [[]] for name in wanted]
        return [as_text(pa.chunked_array(cells)) for cells in parts]

    return Table(path.name, names, read)


def _stored_matrix(path: Path) -> Any:
    check_zip_size(path)
    try:
        matrix = sparse.load_npz(path)
        if hasattr(matrix, "check_format"):
            matrix.check_format()
    except (ValueError, KeyError, NotImplementedError):
        raise RecuncError(f"{path.name} was not written by scipy.sparse.save_npz.") from None
    return matrix


def _workbook_table(path: Path, expected: list[Vocabulary], has_header: bool | None) -> Table:
    from python_calamine import CalamineError

    if path.suffix.lower() != ".xls":
        check_zip_size(path)
    try:
        sheets = [
            {number: row for number, row in enumerate(grid, 1) if row.count("") < len(row)}
            for grid in _grids(path)
        ]
    except (CalamineError, KeyError, SyntaxError, ValueError) as error:
        raise RecuncError(
            f"{path.name} is not a readable workbook ({error}). Save it again, or as CSV."
        ) from error
    # The data is the longest sheet, and any that continue it under the same first row.
    longest = max(sheets, key=len, default={})
    numbered = list(longest.items())
    for sheet in sheets:
        if sheet is not longest and 1 in sheet and sheet[1] == longest.get(1) and all(sheet[1]):
            numbered += list(sheet.items())[1:]
    if not numbered:
        raise RecuncError(f"{path.name} is empty. Check that it is the right file.")
    numbers, rows = zip(*numbered, strict=True)
    start = [[cell.strip() for cell in objects_text(row).to_pylist()] for row in rows[:FIRST_LINES]]
    found = find_header(start, expected, has_header)
    skip = 0 if found is None else found + 1

    def read(places: list[int]) -> list[pa.ChunkedArray]:
        return [
            objects_text([row[place] if place < len(row) else "" for row in rows[skip:]])
            for place in places
        ]

    header = [""] * max(map(len, start)) if found is None else start[found]
    return Table(path.name, header, read, numbers[skip:])


def _grids(path: Path) -> Iterator[Iterable[list[Any]]]:
    """Yield each sheet's rows."""
    from python_calamine import CalamineWorkbook

    if not zipfile.is_zipfile(path) or not _has_far_cells(path):
        with CalamineWorkbook.from_path(path) as book:
            for name in book.sheet_names:
                yield book.get_sheet_by_name(name).to_python(skip_empty_area=False)
        return
    from openpyxl import load_workbook

    with path.open("rb") as file:
        for sheet in load_workbook(file, read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()
            rows = sheet.iter_rows(values_only=True)
            yield (["" if cell is None else cell for cell in row[:USUAL_WIDTH]] for row in rows)


def _has_far_cells(path: Path) -> bool:
    """Return whether a sheet is nearly all empty. The quick reader would fill its rectangle."""
    with zipfile.ZipFile(path) as book:
        for name in (name for name in book.namelist() if "worksheets/" in name):
            columns = {b"A"}
            height = count = 0
            with book.open(name) as sheet:
                while block := sheet.read(1 << 22):
                    if cells := CELL.findall(block):
                        columns.update(letters for letters, _ in cells)
                        height = max(height, int(cells[-1][1]))
                        count += len(cells)
            last = max(columns, key=lambda letters: (len(letters), letters))
            width = sum((letter - ord("@")) * 26**n for n, letter in enumerate(reversed(last)))
            if width * height > max(SMALL_AREA, MOST_AREA_PER_CELL * count):
                return True
    return False


def _frame_table(label: str, frame: pd.DataFrame) -> Table:
    if any(frame.index.names):
        frame = frame.reset_index([n for n in frame.index.names if n and n not in frame.columns])
    if frame.empty:
        raise RecuncError(f"There are no rows in {label}. Give one row for each interaction.")
    is_named = not pd.api.types.is_integer_dtype(frame.columns)
    header = [str(name) if is_named else "" for name in frame.columns]
    return Table(label, header, lambda places: [_series_text(frame.iloc[:, p]) for p in places])


def _series_text(cells: "pd.Series[Any]") -> pa.ChunkedArray:
    if isinstance(cells.dtype, pd.CategoricalDtype):
        codes = pa.array(cells.cat.codes, mask=cells.isna().to_numpy())
        return _series_text(pd.Series(cells.cat.categories)).take(codes).fill_null("")
    is_typed = isinstance(cells.dtype, pd.StringDtype | pd.ArrowDtype | pd.PeriodDtype)
    if cells.dtype.kind in "Oc" and not is_typed:
        return objects_text(cells.astype(object).where(cells.notna(), "").tolist())
    return as_text(pa.table({"cells": pa.array(cells)})["cells"])

"""Workbooks as tables."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from recunc_core.errors import RecuncError
from recunc_core.reading import archives
from recunc_core.reading.table import Table, objects_text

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

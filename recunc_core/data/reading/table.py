"""A table of text cells, whichever format it came from, read column by column."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recunc_core.arrays import Array
from recunc_core.errors import RecuncError
from recunc_core.threads import ahead

HEAD_ROWS = 200
BATCH_ROWS = 1_000_000
MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "<na>", "\\n")
"""How programs write an empty cell, in lower case."""
NO_ID = ("NULL", "null", "NaN", "nan", "None", "N/A", "n/a", "#N/A", "<NA>", "\\N", "(not set)")
"""Fewer, and to the letter: NA is a country, and Nan a name."""
PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}

Row: TypeAlias = list[str]
Scan: TypeAlias = Callable[[list[int], int, bool], Iterator[list[pa.Array]]]
"""Yields batches of text, given the columns, a batch size, and whether one batch is enough."""

NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
MAYBE_THOUSANDS = r"[-+]?[1-9]\d{0,2},\d{3}"
GROUPING = " '’\xa0\u202f"
AMOUNT = rf"^\D{{0,6}}?(?P<digits>[.,]?\d(?:[\d.,{GROUPING}]*\d)?(?:[eE][-+]?\d+)?)\D{{0,8}}$"
DECIMAL_COMMA = r",(?:\d{1,2}|\d{4,})$|\..*,|^0,|\.\d{3}\."
DECIMAL_POINT = r"\.(?:\d{1,2}|\d{4,})$|,.*\.|^0\."
NEGATIVE = r"^\D*[-−(].*[1-9]|[1-9].*-$"
ANSWERS = {"true": "1", "yes": "1", "y": "1", "t": "1", "false": "0", "no": "0", "n": "0", "f": "0"}

# A cell that already begins with apostrophes gets one more, so that reading undoes it exactly.
FORMULA = r"^('*\s*[=+\-@]|'*[\t\r])"
# Numbers and our own intervals, such as "-0.12 (-0.20 to +0.01)", can call nothing.
PLAIN_NUMBER = r"[-+]?\d+(\.\d+)?(e[-+]?\d+)?"
HARMLESS = rf"^(-\d+(\.\d+)?(e[-+]?\d+)?|{PLAIN_NUMBER} \({PLAIN_NUMBER} to {PLAIN_NUMBER}\))$"


@dataclass(frozen=True)
class Table:
    """Rows of text that can be scanned again and again, a few columns at a time."""

    label: str
    """How messages call the table."""
    width: int
    scan: Scan
    row_number: Callable[[int], int]
    """The number that the user's editor shows beside the scan's row of this index."""
    header: Row | None = None
    skip: int = 0
    """Rows of the scan that come before the data."""
    can_shift: bool = False
    """A separator inside a value can move the cells after it."""

    @property
    def names(self) -> Row:
        header = self.header or [""] * self.width
        return [name or f"column {place}" for place, name in enumerate(header, 1)]

    @property
    def distinct_names(self) -> Row:
        """The names, with positions for the columns that share one."""
        names = self.names
        return [name if names.count(name) == 1 else str(n) for n, name in enumerate(names, 1)]

    @cached_property
    def head(self) -> list[Row]:
        """The first rows of data. An empty cell is an empty string."""
        columns = next(self.batches(list(range(self.width)), head=True), [])
        return [list(row) for row in zip(*(cells.to_pylist() for cells in columns), strict=True)]

    def batches(
        self, positions: list[int], *, head: bool = False, size: int | None = None
    ) -> Iterator[list[pa.Array]]:
        """Yield these columns of the data rows, trimmed, a batch at a time."""
        skip = self.skip
        scanned = self.scan(positions, skip + (HEAD_ROWS if head else size or BATCH_ROWS), head)
        for columns in scanned if head else ahead(scanned):
            if len(columns[0]) > skip:
                yield [_tidy(cells[skip:]) for cells in columns]
            skip = max(0, skip - len(columns[0]))

    def with_constants(self, constants: dict[str, str]) -> "Table":
        """Return the table with more columns, each of which has one value."""
        values = list(constants.values())

        def scan(positions: list[int], size: int, first_only: bool) -> Iterator[list[pa.Array]]:
            own = [position for position in positions if position < self.width] or [0]
            for columns in self.scan(own, size, first_only):
                found = dict(zip(own, columns, strict=True))
                count = len(columns[0])
                yield [
                    found[p] if p < self.width else pa.repeat(values[p - self.width], count)
                    for p in positions
                ]

        header = [*(self.header or [""] * self.width), *constants]
        return replace(self, width=len(header), scan=scan, header=header)

    def place(self, row: int, position: int) -> str:
        """Say where a cell is."""
        number = self.row_number(row + self.skip)
        return f"row {number} of {self.label}, column '{self.names[position]}'"

    def column(self, position: int, parts: list[pa.Array]) -> "Column":
        """Join a column's dictionary-encoded batches."""
        if not parts:
            raise RecuncError(f"{self.label} has no rows of data. Check that it is the right file.")
        joined = pa.chunked_array(parts).combine_chunks()
        values = pd.Index(joined.dictionary, dtype="str")
        return Column(self, position, joined.indices.to_numpy(), values)

    def columns(self, positions: list[int]) -> list["Column"]:
        """Read these columns whole."""
        batches = [list(map(encode, batch)) for batch in self.batches(positions)]
        return [
            self.column(position, [batch[place] for batch in batches])
            for place, position in enumerate(positions)
        ]


def encode(cells: pa.Array) -> pa.Array:
    return cells.cast(pa.large_string()).dictionary_encode()


@dataclass(frozen=True, eq=False)
class Column:
    """A column as codes into its distinct values, so that each value is interpreted only once."""

    table: Table
    position: int
    codes: Array
    values: "pd.Index[str]"

    @property
    def name(self) -> str:
        return self.table.names[self.position]

    @property
    def text(self) -> "pd.Index[str]":
        return self.values[self.codes]

    def as_ids(self) -> "Column":
        """Remove a `.0` that every value has. One missing id makes pandas save 7 as `7.0`."""
        if not self.values.str.fullmatch(r"(\d+\.0)?").all():
            return self
        return replace(self, values=self.values.str.removesuffix(".0"))

    def without(self, marks: Array) -> "Column":
        """Return the column with the marked values as empty cells."""
        return replace(self, values=self.values.where(~marks, ""))

    def holds(self, *values: str) -> Array:
        """Mark the rows whose cell is one of the values."""
        marks = self.values.isin(values)
        return np.asarray(marks[self.codes]) if marks.any() else np.zeros(len(self.codes), bool)

    def used_by(self, rows: Array) -> Array:
        """Mark the values that one of the marked rows has."""
        used = np.zeros(len(self.values), dtype=bool)
        used[self.codes[rows]] = True
        return used

    def refuse(self, wrong: Array, rows: Array, fault: str, remedy: str) -> None:
        """Raise for the first of the marked rows whose value is marked as wrong."""
        if not wrong.any():
            return
        faulty = wrong[self.codes] & rows
        if faulty.any():
            row = int(faulty.argmax())
            value = " ".join(self.values[self.codes[row]][:60].split())
            place = self.table.place(row, self.position)
            shown = f"'{value}' {fault}" if value else "the cell is empty"
            raise RecuncError(f"In {place}, {shown}. {remedy}.")


def objects_text(cells: list[Any]) -> pa.Array:
    """Return Python values as text. Lists and dicts become JSON."""
    return pa.array(map(_object_text, cells), pa.string(), size=len(cells))


def as_text(cells: pa.Array) -> pa.Array:
    """Return cells of any Arrow type as the text that a CSV file would hold."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if pa.types.is_floating(cells.type):
        # One missing id turns a column of integers into floats, and 7.0 must stay 7.
        whole = pc.and_(pc.equal(pc.floor(cells), cells), pc.less(pc.abs(cells), 2.0**63))
        digits = pc.if_else(whole, cells, None).cast(pa.int64()).cast(pa.string())
        return pc.coalesce(digits, pc.if_else(pc.is_nan(cells), None, cells).cast(pa.string()))
    if pa.types.is_timestamp(cells.type) and cells.type.tz:
        utc = cells.cast(pa.timestamp(cells.type.unit))  # with no zone to look up
        return pc.binary_join_element_wise(utc.cast(pa.string()), "Z", "")
    if pa.types.is_duration(cells.type):  # in seconds, as a plain number in a time column is
        ticks = cells.cast(pa.int64()).cast(pa.float64(), safe=False)
        return as_text(pc.divide(ticks, PER_SECOND[cells.type.unit]))
    if getattr(cells.type, "extension_name", "") == "pandas.period":  # stored as a count
        periods = cells.type.to_pandas_dtype().__from_arrow__(cells)
        return as_text(pa.array(periods.to_timestamp()))
    try:
        return cells.cast(pa.string())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):  # lists, structs and raw bytes
        return objects_text(cells.to_pylist())


def to_floats(text: pa.Array) -> Array:
    """Read text as numbers, with NaN where it is not a finite one."""
    try:
        floats = text.cast(pa.float64())
    except pa.ArrowInvalid:
        text = pc.replace_substring(pc.replace_substring(text, ",", "."), "−", "-")
        floats = pc.if_else(pc.match_substring_regex(text, NUMBER), text, None).cast(pa.float64())
    values = floats.to_numpy(zero_copy_only=False)
    return np.where(np.isfinite(values), values, np.nan)


def plain_numbers(values: "pd.Index[str]", *, answers: bool = False) -> Array:
    """Read values as numbers or NaN. With `answers`, yes and true are 1, no and false 0."""
    text = pd.Series(values).str.lower().replace(ANSWERS) if answers else values
    return to_floats(pa.chunked_array([pa.array(text.array)]).combine_chunks())


def amounts(values: "pd.Index[str]") -> Array:
    """Read numbers that may have a currency, a unit or thousands separators. The rest is NaN.

    One mark is the decimal mark of the whole column, as the values that leave no doubt have it.
    """
    parts = pd.Series(values).str.extract(AMOUNT)
    digits = parts["digits"].str.replace(f"[{GROUPING}]", "", regex=True)
    is_comma = digits.str.contains(DECIMAL_COMMA, na=False)
    if is_comma.any() and not digits.str.contains(DECIMAL_POINT, na=False).any():
        is_comma[:] = True
    digits = digits.str.replace(",", "").where(~is_comma, digits.str.replace(".", ""))
    is_negative = np.asarray(values.str.contains(NEGATIVE))
    numbers = plain_numbers(pd.Index(digits.fillna(""), dtype="str"))
    return np.where(is_negative, -numbers, numbers)


def column_numbers(column: Column, rows: Array, remedy: str, *, answers: bool = False) -> Array:
    """Return the number for each value, NaN if empty. Refuse a marked row that has none."""
    numbers = plain_numbers(column.values, answers=answers)
    column.refuse(np.isnan(numbers) & (column.values != ""), rows, "is not a number", remedy)
    commas = np.asarray(column.values.str.contains(",", regex=False))
    unclear = np.asarray(column.values.str.fullmatch(MAYBE_THOUSANDS))
    if not (commas & ~unclear & ~np.isnan(numbers)).any():
        fault = "could have a decimal comma or a thousands separator"
        column.refuse(unclear, rows, fault, "Write the column's numbers without commas")
    return numbers


def neutralise(cells: pa.Array) -> pa.Array:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    marked = pc.replace_substring_regex(cells, FORMULA, r"'\1", max_replacements=1)
    return pc.if_else(pc.match_substring_regex(cells, HARMLESS), cells, marked)


def restore(cells: pa.Array) -> pa.Array:
    """Undo `neutralise`."""
    if not pc.any(pc.starts_with(cells, "'")).as_py():
        return cells
    return pc.replace_substring_regex(cells, f"^'{FORMULA[1:]}", r"\1", max_replacements=1)


def _tidy(cells: pa.Array) -> pa.Array:
    # Copied, because a shared validity bitmap would keep the reader's whole batch in memory.
    return pa.concat_arrays([pc.utf8_trim_whitespace(cells.fill_null(""))])


def _object_text(cell: Any) -> str:
    if isinstance(cell, list | dict | np.ndarray):
        return json.dumps(cell, default=lambda v: v.tolist() if hasattr(v, "tolist") else str(v))
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return "" if cell is None else str(cell)

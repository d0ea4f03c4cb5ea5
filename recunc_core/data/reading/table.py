"""A table of text cells, whichever format it came from, and the numbers in its columns."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recunc_core.arrays import Array
from recunc_core.errors import RecuncError
from recunc_core.threads import side_by_side

SAMPLE_ROWS = 2000
BATCH_ROWS = 500_000
MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "<na>", "\\n", "(not set)")
"""How programs write an empty cell, in lower case."""
NO_ID = ("NULL", "null", "NaN", "nan", "None", "N/A", "n/a", "#N/A", "<NA>", "\\N", "(not set)")
"""Fewer, and to the letter: NA is a country, and Nan a name."""
PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}

Row: TypeAlias = list[str]

NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
MAYBE_THOUSANDS = r"[-+]?[1-9]\d{0,2},\d{3}"
ANSWERS = {"true": "1", "yes": "1", "y": "1", "t": "1", "false": "0", "no": "0", "n": "0", "f": "0"}


@dataclass(eq=False)
class Table:
    """Columns of text, each of which is read from the source when it is first needed."""

    label: str
    """How messages call the table."""
    header: Row
    """An empty name for each column, if there is no header."""
    read: Callable[[list[int]], list[pa.ChunkedArray]]
    """Returns the columns at these positions, in one pass over the source."""
    row_numbers: Sequence[int] | Array = range(1, 2**62)
    """What the user's editor shows beside each row."""
    repeated: frozenset[int] = frozenset()
    """The columns that were copied to each of the several items of a row."""
    _cells: dict[int, pa.ChunkedArray] = field(default_factory=dict, init=False)
    _columns: dict[int, "Column"] = field(default_factory=dict, init=False)

    @property
    def places(self) -> range:
        return range(len(self.header))

    @property
    def has_header(self) -> bool:
        """Whether the source names its columns. The fields of nested items always have names."""
        return any(name and not name.startswith("items.") for name in self.header)

    @property
    def names(self) -> Row:
        return [name or f"column {number}" for number, name in enumerate(self.header, 1)]

    @property
    def distinct_names(self) -> Row:
        """The names, with positions for the columns that share one."""
        names = self.names
        return [name if names.count(name) == 1 else str(n) for n, name in enumerate(names, 1)]

    def cells(self, places: Iterable[int]) -> list[pa.ChunkedArray]:
        """Return these columns' text, untrimmed."""
        places = list(places)
        if missing := sorted(set(places) - self._cells.keys()):
            found = self.read(missing)
            if not len(found[0]):
                raise self.no_rows()
            self._cells.update(zip(missing, found, strict=True))
        return [self._cells[place] for place in places]

    def columns(self, places: Iterable[int]) -> list["Column"]:
        """Return these columns as codes and distinct values."""
        places = list(places)
        missing = sorted(set(places) - self._columns.keys())
        for place, coded in zip(missing, side_by_side(encoded, self.cells(missing)), strict=True):
            self._columns[place] = Column(self, place, *coded)
        return [self._columns[place] for place in places]

    def column(self, place: int) -> "Column":
        return self.columns([place])[0]

    def sample(self, place: int) -> "pd.Index[str]":
        """Return filled cells from all over a column, to tell what kind of values it holds."""
        (cells,) = self.cells([place])
        found = spread(cells)
        if 10 * len(found) < SAMPLE_ROWS < len(cells):
            filled = cells.filter(pc.not_equal(cells, ""))
            return spread(filled) if len(filled) else found
        return found

    def mostly(self, place: int, pattern: str) -> bool:
        """Return whether most of a column's filled cells match the pattern."""
        matches = self.sample(place).str.fullmatch(pattern)
        return bool(2 * matches.sum() > len(matches))

    def is_unique(self, place: int) -> bool:
        """Return whether a column has several values, and each in one row only."""
        column = self.column(place)
        return 1 < int((column.values != "").sum()) == int(np.count_nonzero(~column.holds("")))

    def forget(self) -> None:
        """Free the memory of what has been read."""
        self._cells.clear()
        self._columns.clear()

    def place(self, row: int, position: int) -> str:
        """Say where a cell is."""
        return f"row {self.row_numbers[row]} of {self.label}, column '{self.names[position]}'"

    def no_rows(self) -> RecuncError:
        return RecuncError(f"{self.label} has no rows of data. Check that it is the right one.")


def spread(cells: pa.ChunkedArray) -> "pd.Index[str]":
    """Return the filled ones of some cells from all over, trimmed."""
    chosen = np.full(len(cells), len(cells) <= SAMPLE_ROWS)
    chosen[np.random.default_rng(0).integers(len(cells), size=SAMPLE_ROWS)] = True
    found: pd.Index[str] = pd.Index(cells.filter(chosen), dtype="str").str.strip()
    return found[found != ""]


def encoded(cells: pa.ChunkedArray) -> tuple[Array, "pd.Index[str]"]:
    """Return each cell's code, and the distinct values, trimmed."""
    parts = cells.dictionary_encode().chunks
    codes = np.concatenate([part.indices.to_numpy() for part in parts])
    trimmed = pc.utf8_trim_whitespace(parts[-1].dictionary).dictionary_encode()
    if len(trimmed.dictionary) < len(trimmed):
        codes = trimmed.indices.to_numpy()[codes]
    return codes, pd.Index(trimmed.dictionary, dtype="str")


@dataclass(frozen=True, eq=False)
class Column:
    """A column as codes into its distinct values, so that each value is interpreted only once."""

    table: Table
    position: int
    codes: Array
    values: "pd.Index[str]"
    """Some row has each of them."""

    @property
    def name(self) -> str:
        return self.table.names[self.position]

    @property
    def text(self) -> "pd.Index[str]":
        return self.values[self.codes]

    def recoded(self, codes: Array, values: "pd.Index[str]") -> "Column":
        """Return a column with these codes, and those of the values that they use."""
        codes, used = pd.factorize(codes)
        return replace(self, codes=codes, values=values[used])

    def as_ids(self) -> "Column":
        """Remove a `.0` that every value has. One missing id makes pandas save 7 as `7.0`."""
        if not self.values.str.fullmatch(r"(\d+\.0)?").all():
            return self
        return replace(self, values=self.values.str.removesuffix(".0"))

    def rows_with(self, marks: Array) -> Array:
        """Mark the rows that have a marked value."""
        return np.asarray(marks)[self.codes] if marks.any() else np.zeros(len(self.codes), bool)

    def holds(self, *values: str) -> Array:
        """Mark the rows whose cell is one of the values."""
        return self.rows_with(self.values.isin(values))

    def used_by(self, rows: Array) -> Array:
        """Mark the values that one of the marked rows has."""
        if rows.all():
            return np.ones(len(self.values), bool)
        used = np.zeros(len(self.values), bool)
        used[self.codes[rows]] = True
        return used

    def refuse(self, wrong: Array, rows: Array, fault: str, remedy: str) -> None:
        """Raise for the first of the marked rows whose value is marked as wrong."""
        faulty = self.rows_with(wrong) & rows
        if faulty.any():
            row = int(faulty.argmax())
            value = " ".join(self.values[self.codes[row]][:60].split())
            place = self.table.place(row, self.position)
            shown = f"'{value}' {fault}" if value else "the cell is empty"
            raise RecuncError(f"In {place}, {shown}. {remedy}.")


def stacked(batches: list[list[pa.ChunkedArray]], width: int) -> list[pa.ChunkedArray]:
    """Join batches of rows, each a list of columns, into whole columns."""
    return [
        pa.chunked_array([part for batch in batches for part in batch[place].chunks], pa.string())
        for place in range(width)
    ]


def objects_text(cells: Sequence[Any]) -> pa.ChunkedArray:
    """Return Python values as text. Lists and dicts become JSON."""
    return pa.chunked_array([pa.array(map(_object_text, cells), pa.string(), size=len(cells))])


def as_text(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return cells of any Arrow type as the text that a CSV file would hold."""
    batches = pa.table({"cells": cells}).to_batches(BATCH_ROWS)  # an array holds 2 GB of text
    parts = [_array_text(batch["cells"]).fill_null("") for batch in batches]
    return pa.chunked_array(parts, pa.string())


def _array_text(cells: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(cells.type):
        return _array_text(cells.dictionary).take(cells.indices)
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
        return _array_text(pc.divide(ticks, PER_SECOND[cells.type.unit]))
    if getattr(cells.type, "extension_name", "") == "pandas.period":  # stored as a count
        periods = cells.type.to_pandas_dtype().__from_arrow__(cells)
        return _array_text(pa.array(periods.to_timestamp()))
    try:
        return cells.cast(pa.string())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):  # lists, structs and raw bytes
        return objects_text(cells.to_pylist()).chunk(0)


def to_floats(text: pa.Array) -> Array:
    """Read text as numbers, with NaN where it is not a finite one."""
    try:
        floats = text.cast(pa.float64())
    except pa.ArrowInvalid:
        text = pc.replace_substring(pc.utf8_trim_whitespace(text), ",", ".")
        text = pc.replace_substring(text, "−", "-")
        floats = pc.if_else(pc.match_substring_regex(text, NUMBER), text, None).cast(pa.float64())
    values = floats.to_numpy(zero_copy_only=False)
    return np.where(np.isfinite(values), values, np.nan)


def plain_numbers(values: "pd.Index[str]", *, answers: bool = False) -> Array:
    """Read values as numbers or NaN. With `answers`, yes and true are 1, no and false 0."""
    text = pd.Series(values).str.lower().replace(ANSWERS) if answers else values
    return to_floats(pa.chunked_array([pa.array(text.array)]).combine_chunks())


def column_numbers(column: Column, rows: Array, remedy: str = "Correct that cell") -> Array:
    """Return the number for each value, NaN if empty. Refuse a marked row that has none."""
    numbers = plain_numbers(column.values)
    column.refuse(np.isnan(numbers) & (column.values != ""), rows, "is not a number", remedy)
    commas = np.asarray(column.values.str.contains(",", regex=False))
    unclear = np.asarray(column.values.str.fullmatch(MAYBE_THOUSANDS))
    if not (commas & ~unclear & ~np.isnan(numbers)).any():
        fault = "could have a decimal comma or a thousands separator"
        column.refuse(unclear, rows, fault, "Write the column's numbers without commas")
    return numbers


def _object_text(cell: Any) -> str:
    if isinstance(cell, list | tuple | dict | np.ndarray):
        return json.dumps(cell, default=lambda v: v.tolist() if hasattr(v, "tolist") else str(v))
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return "" if cell is None else str(cell)

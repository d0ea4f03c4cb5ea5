"""The small files that go with a dataset, such as facts about users."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from recunc_core.arrays import Array
from recunc_core.errors import RecuncError
from recunc_core.reading.databases import is_url
from recunc_core.reading.formats import full_path, open_table, reading_files
from recunc_core.reading.headers import (
    ITEM,
    USER,
    Vocabulary,
    candidates,
    find_header,
    listing,
    refuse_shifted_rows,
    words,
)
from recunc_core.reading.numerals import column_numbers, plain_numbers
from recunc_core.reading.table import MISSING, Column, Table

SideSource: TypeAlias = str | Path | pd.DataFrame

KEYS: dict[str, Vocabulary] = {"user": (*USER, words("id")), "item": (*ITEM, words("id"))}


def read_user_attributes(source: SideSource) -> pd.DataFrame:
    """The file's other columns by user id. A column that holds only numbers is numeric."""
    with side_table(source, [KEYS["user"]]) as table:
        key = only_column(table, KEYS["user"], "user", [])
        others = [place for place, name in enumerate(table.header or []) if name and place != key]
        names = [table.names[place] for place in others]
        if not names or len(set(names)) < len(names):
            raise RecuncError(
                f"{table.label} has the columns {listing(table.names)}. Beside the user, it needs "
                "at least one attribute, each under a name of its own."
            )
        users, *columns = table.columns([key, *others])
        rows = filled_rows([users, *columns])
        users.refuse(users.values == "", rows, "", "Fill it in, or remove the row")
        cells = pd.DataFrame({"user": users.codes} | {c.position: c.codes for c in columns})
        rows &= ~cells.duplicated().to_numpy()
        repeated = np.bincount(users.codes[rows], minlength=len(users.values)) > 1
        users.refuse(repeated, rows, "has several rows that differ", "Keep one row for each user")
        values = {column.name: _attribute(column, rows)[column.codes[rows]] for column in columns}
    return pd.DataFrame(values, index=users.as_ids().text[rows].rename("user"))


@contextmanager
def side_table(source: SideSource, expected: list[Vocabulary]) -> Iterator[Table]:
    if is_url(source):
        raise RecuncError("Only a log can be read from a database. Give this table as a file.")
    if not isinstance(source, pd.DataFrame):
        source = full_path(source)
    with reading_files(source.name if isinstance(source, Path) else "the data frame") as scratch:
        table = find_header(open_table(source, scratch), expected)
        refuse_shifted_rows(table)
        yield table


def only_column(table: Table, vocabulary: Vocabulary, called: str, taken: list[int]) -> int:
    found = candidates(table.names, vocabulary, taken)
    if len(found) != 1:
        names = [table.names[place] for place in found] or table.names
        raise RecuncError(
            f"Exactly one column of {table.label} must be the '{called}', and it has "
            f"{listing(names)}. Rename the columns in the first row, with commas between them."
        )
    return found[0]


def filled_rows(columns: list[Column]) -> Array:
    rows: Array = ~np.logical_and.reduce([column.holds("") for column in columns])
    if not rows.any():
        label = columns[0].table.label
        raise RecuncError(f"{label} has no rows of data. Check that it is the right file.")
    return rows


def _attribute(column: Column, rows: Array) -> "Array | pd.Index[str]":
    given = column.used_by(rows) & ~column.values.str.lower().isin(MISSING)
    is_code = column.values.str.match(r"0\d")  # a postcode, whose leading zero matters
    if not given.any() or (np.isnan(plain_numbers(column.values)) | is_code)[given].any():
        return column.values.where(column.values != "")
    return column_numbers(column, given[column.codes], "Correct that cell")

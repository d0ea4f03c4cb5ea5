"""The files that go with a dataset: an outside recommender's lists, and facts about users."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

from recunc_core.arrays import Array
from recunc_core.errors import RecuncError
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
from recunc_core.reading.table import Column, Table

LIST_COLUMNS: dict[str, Vocabulary] = {
    "user": USER,
    "item": (*ITEM, words("recommendation recommendeditem recommendeditemid")),
    "score": (
        words("score scores"),
        words("prediction pred predictedrating predictedscore relevance probability rating"),
    ),
    "rank": (words("rank ranking position"),),
    "member": (words("member"), words("ensemblemember seed")),
    "uncertainty": (words("uncertainty"), words("std stddev variance")),
}
USER_KEY: Vocabulary = (*USER, words("id"))
MISSING = ["", "NA", "N/A", "NaN", "nan", "null", "NULL"]


def read_lists(source: str | Path | pd.DataFrame) -> pd.DataFrame:
    """`user`, `item` and `score` (higher is better), and any `rank`, `member` or `uncertainty`."""
    with _side_table(source, list(LIST_COLUMNS.values())) as table:
        if not any(table.header or []):
            raise RecuncError(
                f"Without a header, a score cannot be told from a rank in {table.label}. Add a "
                "first row that names the columns: user, item, and score or rank."
            )
        positions: dict[str, int] = {}
        for role, vocabulary in LIST_COLUMNS.items():
            required = role in ("user", "item") or (role == "rank" and "score" not in positions)
            called = "score' or 'rank" if role == "rank" else role
            if required or candidates(table.names, vocabulary, positions.values()):
                positions[role] = _only(table, vocabulary, called, list(positions.values()))
        columns = dict(zip(positions, table.columns(list(positions.values())), strict=True))
        rows = _filled_rows(list(columns.values()))
        lists: dict[str, Array | pd.Index[str]] = {}
        for role, column in columns.items():
            column.refuse(column.values == "", rows, "", "Fill it in, or remove the row")
            if role in ("user", "item", "member"):
                lists[role] = column.as_ids().text[rows]
            else:
                lists[role] = column_numbers(column, rows, "Correct that cell")[column.codes[rows]]
    if "score" not in lists:
        lists["score"] = -np.asarray(lists.pop("rank"))
    return pd.DataFrame(lists)


def read_user_attributes(source: str | Path | pd.DataFrame) -> pd.DataFrame:
    """The file's other columns by user id. A column that holds only numbers is numeric."""
    with _side_table(source, [USER_KEY]) as table:
        key = _only(table, USER_KEY, "user", [])
        others = [place for place, name in enumerate(table.header or []) if name and place != key]
        names = [table.names[place] for place in others]
        if not names or len(set(names)) < len(names):
            raise RecuncError(
                f"{table.label} has the columns {listing(table.names)}. Beside the user, it needs "
                "at least one attribute, each under a name of its own."
            )
        users, *columns = table.columns([key, *others])
        rows = _filled_rows([users, *columns])
        users.refuse(users.values == "", rows, "", "Fill it in, or remove the row")
        cells = pd.DataFrame({"user": users.codes} | {c.position: c.codes for c in columns})
        rows &= ~cells.duplicated().to_numpy()
        repeated = np.bincount(users.codes[rows], minlength=len(users.values)) > 1
        users.refuse(repeated, rows, "has several rows that differ", "Keep one row for each user")
        values = {column.name: _attribute(column, rows)[column.codes[rows]] for column in columns}
    return pd.DataFrame(values, index=users.as_ids().text[rows].rename("user"))


@contextmanager
def _side_table(source: str | Path | pd.DataFrame, expected: list[Vocabulary]) -> Iterator[Table]:
    if not isinstance(source, pd.DataFrame):
        source = full_path(source)
    with reading_files(source.name if isinstance(source, Path) else "the data frame") as scratch:
        table = find_header(open_table(source, scratch), expected)
        refuse_shifted_rows(table)
        yield table


def _only(table: Table, vocabulary: Vocabulary, called: str, taken: list[int]) -> int:
    found = candidates(table.names, vocabulary, taken)
    if len(found) != 1:
        names = [table.names[place] for place in found] or table.names
        raise RecuncError(
            f"Exactly one column of {table.label} must be the '{called}', and it has "
            f"{listing(names)}. Rename the columns in the first row, with commas between them."
        )
    return found[0]


def _filled_rows(columns: list[Column]) -> Array:
    rows: Array = ~np.logical_and.reduce([column.holds("") for column in columns])
    if not rows.any():
        label = columns[0].table.label
        raise RecuncError(f"{label} has no rows of data. Check that it is the right file.")
    return rows


def _attribute(column: Column, rows: Array) -> "Array | pd.Index[str]":
    given = column.used_by(rows) & ~column.values.isin(MISSING)
    is_code = column.values.str.match(r"0\d")  # a postcode, whose leading zero matters
    if not given.any() or (np.isnan(plain_numbers(column.values)) | is_code)[given].any():
        return column.values.where(column.values != "")
    return column_numbers(column, given[column.codes], "Correct that cell")

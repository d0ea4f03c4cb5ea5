"""The small files that go with a dataset: item titles, and facts about users."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from recunc_core.arrays import Array
from recunc_core.data.reading.catalogue import with_year
from recunc_core.data.reading.databases import is_url
from recunc_core.data.reading.formats import open_table, reading_files
from recunc_core.data.reading.headers import (
    GENRES,
    ITEM,
    TITLE,
    USER,
    Vocabulary,
    candidates,
    find_header,
    listing,
    refuse_shifted_rows,
    words,
)
from recunc_core.data.reading.options import full_path
from recunc_core.data.reading.table import MISSING, Column, Table, column_numbers, plain_numbers
from recunc_core.data.reading.text import plain_name, text_blocks
from recunc_core.errors import RecuncError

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


ITEM_KEY = (*ITEM[:2], frozenset({"id"}))
ML_100K_GENRES = (
    "unknown Action Adventure Animation Children's Comedy Crime Documentary Drama Fantasy "
    "Film-Noir Horror Musical Mystery Romance Sci-Fi Thriller War Western"
)


def _ml_100k(match: re.Match[str]) -> tuple[str, str]:
    flags = match["rest"].split("|")[3:]
    genres = [name for name, on in zip(ML_100K_GENRES.split(), flags, strict=False) if on == "1"]
    return match["title"], "|".join(genres)


NETFLIX_LINE = r"(?P<id>\d+),(?P<rest>\d{4}|NULL|),(?P<title>.*)"
# These files know no quoting, and their titles hold lone quotes and bare separators.
LINE_FORMATS: dict[str, tuple[str, Callable[[re.Match[str]], tuple[str, str]]]] = {
    "u.item": (r"(?P<id>\d+)\|(?P<title>[^|]*)(?:\||$)(?P<rest>.*)", _ml_100k),
    "movies.dat": (r"(?P<id>\d+)::(?P<title>.*)::(?P<rest>.*)", lambda m: (m["title"], m["rest"])),
    "artists.dat": (r"(?P<id>\d+)\t(?P<title>[^\t\n]*).*", lambda m: (m["title"], "")),
    "movie_titles.txt": (NETFLIX_LINE, lambda m: (with_year(m["title"], m["rest"]), "")),
}
LINE_FORMATS["movie_titles.csv"] = LINE_FORMATS["movie_titles.txt"]


def read_titles(path: Path, scratch: Path) -> pd.DataFrame:
    """`title`, `genres` or both, by item id."""
    if plain_name(path) in LINE_FORMATS and path.is_file():
        line, describe = LINE_FORMATS[plain_name(path)]
        matches = re.finditer(f"^{line}$", "".join(text_blocks(path)), re.MULTILINE)
        if found := {match["id"]: describe(match) for match in matches}:
            return pd.DataFrame(list(found.values()), list(found), ["title", "genres"], "str")
    table = find_header(open_table(path, scratch), [ITEM_KEY, TITLE, GENRES])
    refuse_shifted_rows(table)
    if table.width < 2:
        raise RecuncError(
            f"Only one column was found in {table.label}. Save it as CSV: item, then title."
        )
    if table.header is None:
        positions = {"item": 0, "title": 1}
    else:
        positions = {}
        for role, vocabulary in (("item", ITEM_KEY), ("title", TITLE), ("genres", GENRES)):
            if places := candidates(table.names, vocabulary, positions.values()):
                positions[role] = places[0]
        if table.width == 2 and "genres" not in positions:
            item = positions.get("item", 1 - positions.get("title", 1))
            positions = {"item": item, "title": 1 - item}
    if "item" not in positions or len(positions) < 2:
        raise RecuncError(
            f"{table.label} has the columns {listing(table.names)}. To give titles, it needs one "
            "called 'item' and one called 'title'."
        )
    columns = table.columns(list(positions.values()))
    columns[0] = columns[0].as_ids()
    cells = {role: column.text for role, column in zip(positions, columns, strict=True)}
    return pd.DataFrame(cells).set_index("item")

"""The tables that go with a dataset: its items' titles, and attributes of its users or items."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

from recunc_core.arrays import Array
from recunc_core.data.reading import headers
from recunc_core.data.reading.catalogue import with_year
from recunc_core.data.reading.databases import is_url
from recunc_core.data.reading.files import full_path, plain_name, reading_files, text_blocks
from recunc_core.data.reading.formats import open_table
from recunc_core.data.reading.headers import ITEM, USER, Vocabulary, candidates, listing, words
from recunc_core.data.reading.options import GUESS_EVERYTHING
from recunc_core.data.reading.table import MISSING, Column, Table, column_numbers, plain_numbers
from recunc_core.errors import RecuncError

KEYS: dict[str, Vocabulary] = {"user": (*USER, words("id")), "item": (*ITEM, words("id"))}
OWN_USER: Vocabulary = (USER[0], words("username member account", "", "id"), *headers.ADDRESS)
"""Names for the user that an item's attribute would not have, as it might have "author"."""

ITEM_KEY = (*ITEM[:2], frozenset({"id"}))
ML_100K_GENRES = (
    "unknown Action Adventure Animation Children's Comedy Crime Documentary Drama Fantasy "
    "Film-Noir Horror Musical Mystery Romance Sci-Fi Thriller War Western"
)

MANY_NUMBERS = 10
ERROR_CELL = r"#[a-z/0]+[!?]"
GROUPED = r"-?\d{1,3}([,.'’ \xa0]\d{3})+([.,]\d+)?"
NETFLIX_LINE = r"(?P<id>\d+),(?P<rest>\d{4}|NULL|),(?P<title>.*)"


@contextmanager
def side_table(source: object, expected: list[Vocabulary]) -> Iterator[Table]:
    """Yield a file or any frame as a table, with a header if a row has the expected names."""
    if is_url(source):
        raise RecuncError("Only a log can be read from a database. Give this table as a file.")
    if isinstance(source, str | Path):
        source = full_path(source)
    with reading_files(source.name if isinstance(source, Path) else "the data frame"):
        yield open_table(source, expected, GUESS_EVERYTHING)


def filled_rows(columns: list[Column]) -> Array:
    """Mark the rows in which any of the columns has a value, or refuse if there is none."""
    rows: Array = ~np.logical_and.reduce([column.holds("") for column in columns])
    if not rows.any():
        raise columns[0].table.no_rows()
    return rows


def read_attributes(source: object) -> pd.DataFrame:
    """Return the file's other columns by id. One that holds only numbers is numeric.

    The index is named "user" or "item". A table with a column for each is about users.
    """
    with side_table(source, [(*KEYS["user"], *ITEM[:2])]) as table:
        is_of_items = candidates(table.names, ITEM[:2]) and not candidates(table.names, OWN_USER)
        kind = "item" if is_of_items else "user"
        keys = candidates(table.names, KEYS[kind])
        if len(keys) != 1:
            raise RecuncError(
                f"Exactly one column of {table.label} must be the '{kind}', and it has "
                f"{listing(table.names)}. Name the columns in the first row."
            )
        key = keys[0]
        others = [place for place, name in enumerate(table.header) if name and place != key]
        names = [table.names[place] for place in others]
        if not names or len(set(names)) < len(names):
            raise RecuncError(
                f"{table.label} has the columns {listing(table.names)}. Beside the {kind}, it "
                "needs at least one attribute, each under a name of its own."
            )
        ids, *columns = table.columns([key, *others])
        rows = filled_rows(columns)
        ids.refuse(ids.values == "", rows, "", "Fill it in, or remove the row")
        cells = pd.DataFrame({"id": ids.codes} | {c.position: c.codes for c in columns})
        rows &= ~cells.duplicated().to_numpy()
        repeated = np.bincount(ids.codes[rows], minlength=len(ids.values)) > 1
        ids.refuse(repeated, rows, "has several rows that differ", f"Keep one row for each {kind}")
        values = {column.name: _attribute(column, rows)[column.codes[rows]] for column in columns}
    return pd.DataFrame(values, index=ids.as_ids().text[rows].rename(kind))


def _attribute(column: Column, rows: Array) -> "Array | pd.Index[str]":
    """Return each distinct value as a number, or else in its commonest spelling."""
    plain = column.values.str.normalize("NFKC").str.lower().str.removesuffix(".")
    given = column.used_by(rows) & ~plain.isin([*MISSING, "-"]) & ~plain.str.fullmatch(ERROR_CELL)
    is_number = ~np.isnan(plain_numbers(plain)) | plain.str.fullmatch(GROUPED)
    counts = np.bincount(column.codes[rows], minlength=len(plain))
    has_codes = plain[given].str.match(r"0\d").any()  # postcodes, whose leading zero matters
    # A single word among many numbers is a slip, and must not turn them all into text.
    allowed_words = int((given & is_number).sum() >= MANY_NUMBERS)
    if given.any() and not has_codes and counts[given & ~is_number].sum() <= allowed_words:
        return column_numbers(column, given[column.codes], "Write it without words or separators")
    commonest = pd.Series(counts).groupby(plain).transform("idxmax").to_numpy()
    return column.values[commonest].where(column.values != "")


def _ml_100k(match: re.Match[str]) -> tuple[str, str]:
    flags = match["rest"].split("|")[3:]
    genres = [name for name, on in zip(ML_100K_GENRES.split(), flags, strict=False) if on == "1"]
    return match["title"], "|".join(genres)


# These files know no quoting, and their titles hold lone quotes and bare separators.
LINE_FORMATS: dict[str, tuple[str, Callable[[re.Match[str]], tuple[str, str]]]] = {
    "u.item": (r"(?P<id>\d+)\|(?P<title>[^|]*)(?:\||$)(?P<rest>.*)", _ml_100k),
    "movies.dat": (r"(?P<id>\d+)::(?P<title>.*)::(?P<rest>.*)", lambda m: (m["title"], m["rest"])),
    "artists.dat": (r"(?P<id>\d+)\t(?P<title>[^\t\n]*).*", lambda m: (m["title"], "")),
    "movie_titles.txt": (NETFLIX_LINE, lambda m: (with_year(m["title"], m["rest"]), "")),
}
LINE_FORMATS["movie_titles.csv"] = LINE_FORMATS["movie_titles.txt"]


def read_titles(path: Path) -> pd.DataFrame:
    """Return `title`, `genres` or both, by item id."""
    if plain_name(path) in LINE_FORMATS and path.is_file():
        line, describe = LINE_FORMATS[plain_name(path)]
        with reading_files(path.name):
            matches = re.finditer(f"^{line}$", b"".join(text_blocks(path)).decode(), re.MULTILINE)
        if found := {match["id"]: describe(match) for match in matches}:
            return pd.DataFrame(list(found.values()), list(found), ["title", "genres"], "str")
    with side_table(path, [ITEM_KEY, headers.TITLE, headers.GENRES]) as table:
        positions: dict[str, int] = {}
        for role, vocabulary in (
            ("item", ITEM_KEY),
            ("title", headers.TITLE),
            ("genres", headers.GENRES),
        ):
            if places := candidates(table.header, vocabulary, positions.values()):
                positions[role] = places[0]
        is_pair = len(table.header) == 2 and "genres" not in positions
        if is_pair or (not table.has_header and len(table.header) > 1):
            item = positions.get("item", 1 - positions.get("title", 1))
            positions = {"item": item, "title": 1 - item}
        if "item" not in positions or len(positions) < 2:
            raise RecuncError(
                f"{table.label} has the columns {listing(table.names)}. To give titles, it needs "
                "one called 'item' and one called 'title'."
            )
        columns = dict(zip(positions, table.columns(positions.values()), strict=True))
    ids = columns.pop("item").as_ids().text.rename("item")
    return pd.DataFrame({role: column.text for role, column in columns.items()}, index=ids)

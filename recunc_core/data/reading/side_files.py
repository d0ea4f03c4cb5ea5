"""The tables that go with a dataset: titles, attributes, outside lists and sent lists."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from recunc_core.arrays import Array
from recunc_core.data.reading.catalogue import with_year
from recunc_core.data.reading.databases import is_url
from recunc_core.data.reading.files import full_path, plain_name, reading_files, text_blocks
from recunc_core.data.reading.formats import open_table
from recunc_core.data.reading.headers import (
    ADDRESS,
    GENRES,
    ITEM,
    TIME,
    TITLE,
    USER,
    Vocabulary,
    candidates,
    find_header,
    listing,
    refuse_shifted_rows,
    words,
)
from recunc_core.data.reading.table import MISSING, Column, Table, column_numbers, plain_numbers
from recunc_core.data.reading.times import read_times
from recunc_core.data.times import DAY
from recunc_core.errors import RecuncError

SideSource: TypeAlias = str | Path | pd.DataFrame

KEYS: dict[str, Vocabulary] = {"user": (*USER, words("id")), "item": (*ITEM, words("id"))}
OWN_USER: Vocabulary = (USER[0], words("username member account", "", "id"), *ADDRESS)
"""Names for the user that an item's attribute would not have, as it might have "author"."""

ITEM_KEY = (*ITEM[:2], frozenset({"id"}))
ML_100K_GENRES = (
    "unknown Action Adventure Animation Children's Comedy Crime Documentary Drama Fantasy "
    "Film-Noir Horror Musical Mystery Romance Sci-Fi Thriller War Western"
)

NETFLIX_LINE = r"(?P<id>\d+),(?P<rest>\d{4}|NULL|),(?P<title>.*)"

MOST_MEMBERS = 32
LARGEST_VALUE = 1e12
PADDING = r"(?i)-inf(inity)?|-3[.,]4\d*e\+?38|-1[.,]79\d*e\+?308|-34028\d{34}"
"""The scores with which libraries fill a short list."""

PAIR: dict[str, Vocabulary] = {
    "user": USER,
    "item": (*ITEM, words("recommendation recommendeditem recommendeditemid")),
}
LIST_COLUMNS: dict[str, Vocabulary] = PAIR | {
    "score": (
        words("score scores"),
        words("prediction pred predictedrating predictedscore relevance probability rating"),
    ),
    "rank": (words("rank ranking position"),),
    "member": (words("member"), words("ensemblemember seed")),
    "uncertainty": (words("uncertainty"), words("std stddev variance")),
    "source": (words("algorithm algo model method recommender system", "", "name"),),
}
DATE: Vocabulary = (words("date from sent sentat senton senddate sentdate start week"), *TIME)
SENT_COLUMNS: dict[str, Vocabulary] = PAIR | {
    name: (words(name),) for name in ("chance", "from", "until", "promised", "forecast")
}
WIDE_ITEM = re.compile(r"(?i)item[ _]?(\d+)")


def read_attributes(source: SideSource) -> pd.DataFrame:
    """Return the file's other columns by id. One that holds only numbers is numeric.

    The index is named "user" or "item". A table with a column for each is about users.
    """
    with side_table(source, [(*KEYS["user"], *ITEM[:2])]) as table:
        is_of_items = candidates(table.names, ITEM[:2]) and not candidates(table.names, OWN_USER)
        kind = "item" if is_of_items else "user"
        key = _only_column(table, KEYS[kind], kind, [])
        others = [place for place, name in enumerate(table.header or []) if name and place != key]
        names = [table.names[place] for place in others]
        if not names or len(set(names)) < len(names):
            raise RecuncError(
                f"{table.label} has the columns {listing(table.names)}. Beside the {kind}, it "
                "needs at least one attribute, each under a name of its own."
            )
        ids, *columns = table.columns([key, *others])
        rows = filled_rows([ids, *columns])
        ids.refuse(ids.values == "", rows, "", "Fill it in, or remove the row")
        cells = pd.DataFrame({"id": ids.codes} | {c.position: c.codes for c in columns})
        rows &= ~cells.duplicated().to_numpy()
        repeated = np.bincount(ids.codes[rows], minlength=len(ids.values)) > 1
        ids.refuse(repeated, rows, "has several rows that differ", f"Keep one row for each {kind}")
        values = {column.name: _attribute(column, rows)[column.codes[rows]] for column in columns}
    return pd.DataFrame(values, index=ids.as_ids().text[rows].rename(kind))


@contextmanager
def side_table(source: SideSource, expected: list[Vocabulary]) -> Iterator[Table]:
    """Yield the source as a table, with a header if a row has the expected names."""
    if is_url(source):
        raise RecuncError("Only a log can be read from a database. Give this table as a file.")
    if not isinstance(source, pd.DataFrame):
        source = full_path(source)
    with reading_files(source.name if isinstance(source, Path) else "the data frame") as scratch:
        table = find_header(open_table(source, scratch), expected)
        refuse_shifted_rows(table)
        yield table


def filled_rows(columns: list[Column]) -> Array:
    """Mark the rows in which any of the columns has a value, or refuse if there is none."""
    rows: Array = ~np.logical_and.reduce([column.holds("") for column in columns])
    if not rows.any():
        label = columns[0].table.label
        raise RecuncError(f"{label} has no rows of data. Check that it is the right file.")
    return rows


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


def read_titles(path: Path, scratch: Path) -> pd.DataFrame:
    """Return `title`, `genres` or both, by item id."""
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
    columns = dict(zip(positions, table.columns(list(positions.values())), strict=True))
    ids = columns.pop("item").as_ids().text.rename("item")
    return pd.DataFrame({role: column.text for role, column in columns.items()}, index=ids)


def read_lists(source: SideSource, *, dated: bool = False, zone: str | None = None) -> pd.DataFrame:
    """Return `user`, `item`, `score` (higher is better), and any `rank`, `member`, `uncertainty`.

    With neither scores nor ranks, the order of the rows counts. If `dated`, also any `date`,
    on the clock of `zone`.
    """
    vocabularies = LIST_COLUMNS | ({"date": DATE} if dated else {})
    with side_table(source, list(vocabularies.values())) as table:
        columns = _named_columns(table, vocabularies)
        rows = filled_rows(list(columns.values()))
        if scores := columns.get("score"):
            rows &= ~np.asarray(scores.values.str.fullmatch(PADDING))[scores.codes]
        origin = columns.pop("source", None)
        if origin and origin.used_by(rows).sum() > 1:
            raise RecuncError(
                f"The column '{origin.name}' of {table.label} names several recommenders "
                f"({listing(origin.values[origin.used_by(rows)].tolist())}). Give one a file; or, "
                "if they form one ensemble, call that column 'member'."
            )
        lists: dict[str, Any] = {}
        for role, column in columns.items():
            column.refuse(column.values == "", rows, "", "Fill it in, or remove the row")
            if role in ("user", "item", "member"):
                lists[role] = column.as_ids().text[rows]
            elif role == "date":
                # Sending takes a while. A day's lists start when the last of them had gone.
                sent = pd.Series(_times(column, rows, zone=zone))
                lists[role] = sent.groupby(sent // DAY).transform("max").to_numpy()
            else:
                lists[role] = column_numbers(column, rows, "Correct that cell")[column.codes[rows]]
    return _checked(pd.DataFrame(lists))


def read_sent(source: SideSource) -> pd.DataFrame:
    """Return `user`, `item`, and any `chance`, `promised`, `forecast`, `from` and `until`.

    A spreadsheet may have respelled the dates, so they stay text until `sent_dates` is asked.
    """
    with side_table(source, list(SENT_COLUMNS.values())) as table:
        # A wide file has the item and the chance of each place in columns of their own.
        numbers = [found[1] for found in map(WIDE_ITEM.fullmatch, table.names) if found]
        places = [{role: (words(role + n),) for role in ("item", "chance")} for n in numbers]
        parts = [_sent_rows(table, SENT_COLUMNS | place) for place in places or [{}]]
    sent = pd.concat(parts, ignore_index=True)
    return sent[sent["item"] != ""] if places else sent


def sent_dates(sent: pd.DataFrame, day_first: bool | None) -> tuple[int, int]:
    """Return the start and the end of the one window that the rows of `read_sent` speak of."""
    dates = sent[["from", "until"]].drop_duplicates()
    with side_table(pd.DataFrame({"from or until": dates.to_numpy().ravel()}), []) as table:
        times = _times(table.columns([0])[0], np.ones(dates.size, bool), day_first)
    windows = np.unique(times.reshape(-1, 2), axis=0)
    if len(windows) > 1:
        raise RecuncError(
            f"The file holds {len(windows)} different periods. Check one forecast at a time."
        )
    start, end = windows[0].tolist()
    if end <= start:
        raise RecuncError("The file's 'until' is not after its 'from'. Correct those columns.")
    return start, end


def _only_column(table: Table, vocabulary: Vocabulary, called: str, taken: list[int]) -> int:
    found = candidates(table.names, vocabulary, taken)
    if len(found) != 1:
        names = [table.names[place] for place in found] or table.names
        raise RecuncError(
            f"Exactly one column of {table.label} must be the '{called}', and it has "
            f"{listing(names)}. Rename the columns in the first row, with commas between them."
        )
    return found[0]


def _attribute(column: Column, rows: Array) -> "Array | pd.Index[str]":
    given = column.used_by(rows) & ~column.values.str.lower().isin(MISSING)
    is_code = column.values.str.match(r"0\d")  # a postcode, whose leading zero matters
    if not given.any() or (np.isnan(plain_numbers(column.values)) | is_code)[given].any():
        return column.values.where(column.values != "")
    return column_numbers(column, given[column.codes], "Correct that cell")


def _checked(lists: pd.DataFrame) -> pd.DataFrame:
    if "score" not in lists:
        owners = list(lists.columns.intersection(["date", "member", "user"]))
        ranks = lists.pop("rank") if "rank" in lists else lists.groupby(owners).cumcount() + 1.0
        lists["score"] = -ranks
    members = lists["member"].nunique() if "member" in lists else 1
    if members > MOST_MEMBERS:
        raise RecuncError(
            f"The lists' member column has {members:,} different values; an ensemble may have "
            f"{MOST_MEMBERS}. Remove or rename that column."
        )
    if (lists.filter(["score", "uncertainty"]).abs() > LARGEST_VALUE).any(axis=None):
        raise RecuncError(
            f"The lists hold a number beyond ±{LARGEST_VALUE:g}. Rescale that column."
        )
    return lists


def _sent_rows(table: Table, vocabularies: dict[str, Vocabulary]) -> pd.DataFrame:
    columns = _named_columns(table, vocabularies)
    rows = filled_rows([columns["user"], columns["item"]])
    sent: dict[str, Any] = {}
    for role, column in columns.items():
        is_share = role in ("chance", "promised")
        sent[role] = _shares(column, rows) if is_share else column.as_ids().text[rows]
    return pd.DataFrame(sent)


def _named_columns(table: Table, vocabularies: dict[str, Vocabulary]) -> dict[str, Column]:
    if not any(table.header or []):
        raise RecuncError(
            f"Without a header, a score cannot be told from a rank in {table.label}. Add a first "
            "row that names the columns: user, item, and any others."
        )
    positions: dict[str, int] = {}
    for role, vocabulary in vocabularies.items():
        if role in PAIR or candidates(table.names, vocabulary, positions.values()):
            positions[role] = _only_column(table, vocabulary, role, list(positions.values()))
    return dict(zip(positions, table.columns(list(positions.values())), strict=True))


def _times(
    column: Column, rows: Array, day_first: bool | None = None, zone: str | None = None
) -> Array:
    cells = pa.array(column.values.array).take(column.codes)
    times = read_times(column.table, column.position, [cells], rows, day_first, zone)
    if times.values is None:
        raise RecuncError(times.problem)
    return times.values


def _shares(column: Column, rows: Array) -> Array:
    """Read shares written as 0.25, 0,25 or 25%."""
    bare = column.values.str.replace(",", ".").str.removesuffix("%").str.strip()
    numbers = column_numbers(replace(column, values=bare), rows, "Correct that cell")
    numbers = numbers / np.where(column.values.str.endswith("%"), 100, 1)
    column.refuse(
        (numbers < 0) | (numbers > 1), rows, "is not between 0 and 1", "Correct that cell"
    )
    return np.asarray(numbers[column.codes[rows]])

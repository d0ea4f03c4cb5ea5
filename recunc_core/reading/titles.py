"""Item titles and genres, from a public dataset's file or from the user's own."""

import re
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from recunc_core.errors import RecuncError
from recunc_core.reading.formats import open_table
from recunc_core.reading.headers import (
    GENRES,
    ITEM,
    TITLE,
    candidates,
    find_header,
    listing,
    refuse_shifted_rows,
)
from recunc_core.reading.text_files import plain_name, text_blocks

ITEM_KEY = (*ITEM[:2], frozenset({"id"}))
ML_100K_GENRES = (
    "unknown Action Adventure Animation Children's Comedy Crime Documentary Drama Fantasy "
    "Film-Noir Horror Musical Mystery Romance Sci-Fi Thriller War Western"
)


def with_year(title: str, year: str) -> str:
    return f"{title} ({year})" if title and year.isdecimal() else title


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

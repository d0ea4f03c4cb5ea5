"""Recommendations as files and frames: an outside recommender's lists, and those that were sent."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from recunc_core.arrays import Array
from recunc_core.data.reading import headers
from recunc_core.data.reading.headers import Vocabulary, candidates, listing, spellings, words
from recunc_core.data.reading.nesting import FRACTION, unnested
from recunc_core.data.reading.options import is_switched_off
from recunc_core.data.reading.roles import NUMBER, telling_places
from recunc_core.data.reading.side_files import filled_rows, side_table
from recunc_core.data.reading.table import Column, Table, column_numbers, plain_numbers
from recunc_core.data.reading.times import read_times
from recunc_core.data.times import DAY
from recunc_core.errors import RecuncError, one_of, option

MOST_MEMBERS = 32
LARGEST_VALUE = 1e12
FEWEST_STEPS = 20
WHOLE = r"[\w-]+(\.0)?"

PADDING = r"(?i)-inf(inity)?|-3[.,]4\d*e\+?38|-1[.,]79\d*e\+?308|-34028\d{34}"
"""The scores with which libraries fill a short list."""

PAIR: dict[str, Vocabulary] = {
    "user": (*headers.USER, words("qid query queryid")),
    "item": (*headers.ITEM, words("recommendation recommendeditem recommendeditemid")),
}
DISTANCE = words("distance distances dist loss cost")
LIST_COLUMNS: dict[str, Vocabulary] = PAIR | {
    "score": (
        words("score scores"),
        words("prediction pred predictedrating predictedscore est estimate yhat"),
        words("relevance probability prob similarity sim logit"),
        words("rating weight") | DISTANCE,
    ),
    "rank": (words("rank ranking position"),),
    "member": (words("member"), words("ensemblemember seed")),
    "uncertainty": (words("uncertainty"), words("std stddev variance")),
    "source": (words("algorithm algo model method recommender system", "", "name"),),
}
DATE: Vocabulary = (
    words("date from sent sentat senton senddate sentdate start week"),
    *headers.TIME,
)
SENT_COLUMNS: dict[str, Vocabulary] = PAIR | {
    name: (words(name),) for name in ("chance", "from", "until", "promised", "forecast")
}


def read_lists(
    source: object,
    *,
    dated: bool = False,
    zone: str | None = None,
    columns: Mapping[str, str | int] | None = None,
    lower_is_better: bool | None = None,
) -> pd.DataFrame:
    """Return `user`, `item`, `score` (higher is better), and any `rank`, `member`, `uncertainty`.

    With neither scores nor ranks, the order of the rows counts. If `dated`, also any `date`,
    on the clock of `zone`. `columns` names or numbers the column of any of these.
    """
    vocabularies = LIST_COLUMNS | ({"date": DATE} if dated else {})
    found, rows = _read(source, vocabularies, columns or {})
    scores = found.get("score")
    if scores:
        rows &= ~scores.rows_with(scores.values.str.fullmatch(PADDING))
    origin = found.pop("source", None)
    if origin and origin.used_by(rows).sum() > 1:
        raise RecuncError(
            f"The column '{origin.name}' of {origin.table.label} names several recommenders "
            f"({listing(origin.values[origin.used_by(rows)].tolist())}). Give one a file; or, "
            "if they form one ensemble, call that column 'member'."
        )
    values: dict[str, Any] = {}
    for role, column in found.items():
        column.refuse(column.values == "", rows, "", "Fill it in, or remove the row")
        if role in ("user", "item", "member"):
            values[role] = column.as_ids().text[rows]
        elif role == "date":
            # Sending takes a while. A day's lists start when the last of them had gone.
            sent = pd.Series(_times(column, rows, zone=zone))
            values[role] = sent.groupby(sent // DAY).transform("max").to_numpy()
        else:
            numbers = column_numbers(column, rows)
            column.refuse(abs(numbers) > LARGEST_VALUE, rows, "is too large", "Rescale the column")
            values[role] = numbers[column.codes[rows]]
    lists = pd.DataFrame(values)
    if "member" in lists and lists["member"].nunique() > MOST_MEMBERS:
        raise RecuncError(
            f"The lists' member column has {lists['member'].nunique():,} different values; an "
            f"ensemble may have {MOST_MEMBERS}. Remove or rename that column."
        )
    owners = list(lists.columns.intersection(["date", "member", "user"]))
    if not scores:
        ranks = lists.pop("rank") if "rank" in lists else lists.groupby(owners).cumcount() + 1.0
        return lists.assign(score=-ranks)
    if lower_is_better is None:
        lower_is_better = _is_lower_better(lists, owners, scores)
    return lists.assign(score=-lists["score"]) if lower_is_better else lists


def read_sent(source: object) -> pd.DataFrame:
    """Return `user`, `item`, and any `chance`, `promised`, `forecast`, `from` and `until`.

    A spreadsheet may have respelled the dates, so they stay text until `sent_dates` is asked.
    """
    found, rows = _read(source, SENT_COLUMNS, {})
    sent: dict[str, Any] = {}
    for role, column in found.items():
        is_share = role in ("chance", "promised")
        sent[role] = _shares(column, rows) if is_share else column.as_ids().text[rows]
    return pd.DataFrame(sent)


def sent_dates(sent: pd.DataFrame, day_first: bool | None) -> tuple[int, int]:
    """Return the start and the end of the one window that the rows of `read_sent` speak of."""
    dates = sent[["from", "until"]].drop_duplicates()
    with side_table(pd.DataFrame({"from or until": dates.to_numpy().ravel()}), []) as table:
        times = _times(table.column(0), np.ones(dates.size, bool), day_first)
    windows = np.unique(times.reshape(-1, 2), axis=0)
    if len(windows) > 1:
        raise RecuncError(
            f"The file holds {len(windows)} different periods. Check one forecast at a time."
        )
    start, end = windows[0].tolist()
    if end <= start:
        raise RecuncError("The file's 'until' is not after its 'from'. Correct those columns.")
    return start, end


def _read(
    source: object, vocabularies: dict[str, Vocabulary], stated: Mapping[str, str | int]
) -> tuple[dict[str, Column], Array]:
    """Return the column of each role that has one, and a mark on the rows that list an item."""
    with side_table(source, headers.expecting(vocabularies.values(), stated.values())) as table:
        table.cells(table.places)
        if not table.has_header and not stated:
            table.header = _names_by_content(table)
        table.header = [f"item_{name}" if name.isdecimal() else name for name in table.header]
        table = unnested(table, stated.get("item"), asks=False)
        positions = {
            one_of("list_columns", role, list(vocabularies)): headers.stated_position(table, choice)
            for role, choice in stated.items()
            if not is_switched_off(choice) or role in PAIR
        }
        for role, vocabulary in vocabularies.items():
            places = candidates(table.names, vocabulary, positions.values())
            if role in stated or (not places and role not in PAIR):
                continue
            if len(places) != 1:
                raise _which(table, role, places or list(table.places))
            positions[role] = places[0]
        if "score" in vocabularies and {"score", "rank"}.isdisjoint([*positions, *stated]):
            pattern = FRACTION if "date" in vocabularies else NUMBER
            for place in set(table.places) - set(positions.values()):
                names = spellings(table.header[place]) - {"", "unnamed", "index"}
                if names and not names & headers.ANY_NAME and table.mostly(place, pattern):
                    raise _which(table, "score or rank", [place])
        columns = dict(zip(positions, table.columns(positions.values()), strict=True))
    # Among several items in a row, an empty one only ends a short list.
    return columns, filled_rows([columns["item"]] if table.repeated else list(columns.values()))


def _which(table: Table, role: str, places: list[int]) -> RecuncError:
    names = [table.distinct_names[place] for place in places]
    return RecuncError(
        f"Which column of {table.label} is the {role}, if any: {listing(names)}? Name it as in "
        f"{option('list_columns', f'{role.split()[0]}={names[-1]}')}."
    )


def _names_by_content(table: Table) -> list[str]:
    """Name the columns of lists that have no header: user and item, then a rank or a score."""
    used = telling_places(table)
    names = dict(zip(used, ("user", "item"), strict=False))
    others = [place for place in used[2:] if table.sample(place).nunique() > 1]
    if others and table.is_unique(used[0]) and all(table.mostly(p, WHOLE) for p in others):
        return ["user" if place == used[0] else f"item_{place}" for place in table.places]
    for place in others:
        numbers = np.sort(plain_numbers(table.column(place).values.drop("", errors="ignore")))
        role = "rank" if numbers[0] in (0, 1) and (np.diff(numbers) == 1).all() else "score"
        users = table.column(used[0])  # with few values it could as well be a rating
        is_tied = role == "rank" and len(users.values) * len(numbers) < (~users.holds("")).sum()
        if role in names.values() or not table.mostly(place, NUMBER) or is_tied:
            raise RecuncError(
                f"Without a header, it is unclear what column {place + 1} of {table.label} holds. "
                f"Add a first row of names, or give each position with {option('list_columns')}."
            )
        names[place] = role
    return [names.get(place, "") for place in table.places]


def _is_lower_better(lists: pd.DataFrame, owners: list[str], scores: Column) -> bool:
    """Tell by the ranks or the column's name. Scores that merely rise down the rows are refused."""
    ordered = lists.sort_values("rank", kind="stable") if "rank" in lists else lists
    steps = ordered.groupby(owners)["score"].diff()
    rises = (steps > 0).sum()
    is_rising = rises >= FEWEST_STEPS and rises > 9 * (steps < 0).sum()
    is_distance = bool(spellings(scores.name) & DISTANCE)
    if "rank" in lists or not is_rising or is_distance:
        return bool(is_rising or is_distance)
    raise RecuncError(
        f"In {scores.table.label}, '{scores.name}' rises down each list. If it is a distance "
        f"and the first item is the best, say {option('lower_is_better', True)}; if the last is, "
        f"{option('lower_is_better', False)}."
    )


def _times(
    column: Column, rows: Array, day_first: bool | None = None, zone: str | None = None
) -> Array:
    (cells,) = column.table.cells([column.position])
    times = read_times(column.table, column.position, cells, rows, day_first, zone)
    if times.values is None:
        raise RecuncError(times.problem)
    return times.values


def _shares(column: Column, rows: Array) -> Array:
    """Read shares written as 0.25, 0,25 or 25%."""
    bare = column.values.str.replace(",", ".").str.removesuffix("%").str.strip()
    numbers = column_numbers(replace(column, values=bare), rows)
    numbers = numbers / np.where(column.values.str.endswith("%"), 100, 1)
    column.refuse(
        (numbers < 0) | (numbers > 1), rows, "is not between 0 and 1", "Correct that cell"
    )
    return np.asarray(numbers[column.codes[rows]])
